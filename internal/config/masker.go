package config

import (
	"maps"
	"os"
	"slices"

	"github.com/fixpoint/fixpoint/mask"
)

// shortestSecret is the least that package mask takes as a known value.
const shortestSecret = 4

// Masker returns a masker for what the file asks to be hidden. Without personal,
// it leaves personal data alone.
func (f *File) Masker(personal bool) (*mask.Masker, error) {
	options := mask.Options{Secrets: f.Masks(MaskSecrets), PII: personal && f.Masks(MaskPII)}
	for _, name := range f.MaskEnv {
		if value := os.Getenv(name); len(value) >= shortestSecret {
			options.Values = append(options.Values, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.MaskPatterns)) {
		options.Patterns = append(options.Patterns, mask.Pattern{Name: name, Regexp: f.MaskPatterns[name]})
	}
	return mask.New(options)
}
