package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/fixpoint/fixpoint/internal/config"
)

// pastFlag is a point in the past, written as how long ago or as a date.
type pastFlag struct {
	text string
	time time.Time // zero if the flag is empty
}

// daysAgo returns a flag with that default.
func daysAgo(days int) pastFlag {
	return pastFlag{fmt.Sprintf("%dd", days), time.Now().Add(-time.Duration(days) * 24 * time.Hour).UTC()}
}

func (f *pastFlag) Set(text string) error {
	f.text = text
	var ago config.Duration
	if ago.Set(text) == nil {
		f.time = time.Now().Add(-time.Duration(ago)).UTC()
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if parsed, err := time.Parse(layout, text); err == nil {
			if f.time = parsed.UTC(); parsed.After(time.Now()) {
				return errors.New("that is in the future; give a time in the past")
			}
			return nil
		}
	}
	return errors.New("write how long ago, like 12h or 7d, or a UTC date, like 2026-12-01")
}

func (f *pastFlag) String() string { return f.text }

func (*pastFlag) Type() string { return "when" }
