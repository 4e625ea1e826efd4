// Package workflow runs JavaScript that fans work out to agents, goals and
// commands. Every finished step is journaled. To resume, the script is run again
// from the top and given the recorded results in their recorded order.
package workflow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Defaults and limits of a script's options.
const (
	DefaultConcurrency = 4
	MaxConcurrency     = 256
	DefaultPilot       = 3
	// PilotAbove is the most items that a map runs without a pilot.
	PilotAbove = 20
)

const maxSource = 1 << 20

// sandboxMark, anywhere in a script, has its commands confined.
const sandboxMark = "// fixpoint: sandbox"

// A Script is a workflow's text and how it is to be run.
type Script struct {
	// Source is empty until a planned script has been written.
	Source string `json:"source,omitempty"`
	// Digest is that of the file, by which it is known again if Source was stored with a secret masked.
	Digest      string `json:"digest,omitempty"`
	Concurrency int    `json:"concurrency"`
	// Pilot is how many items of a large map are tried first; 0 is none.
	Pilot int `json:"pilot"`
	// Yes goes on after a pilot whose projection fits the budget.
	Yes bool `json:"yes,omitempty"`
}

// Validate says what is wrong with the options.
func (s Script) Validate() error {
	if s.Concurrency < 1 || s.Concurrency > MaxConcurrency {
		return fmt.Errorf("concurrency must be from 1 to %d, not %d", MaxConcurrency, s.Concurrency)
	}
	if s.Pilot < 0 {
		return fmt.Errorf("pilot must be a number of items, or 0 for none, not %d", s.Pilot)
	}
	return nil
}

// Sandboxed reports whether the script's commands must be confined, as those that a model wrote are.
func (s Script) Sandboxed() bool { return s.Source == "" || strings.Contains(s.Source, sandboxMark) }

// Load reads a script's file.
func Load(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the workflow: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxSource+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the workflow: %w", err)
	case len(text) > maxSource:
		return "", fmt.Errorf("%s is over %d MiB; keep its data in a file, and read that with sh()", path, maxSource>>20)
	case strings.TrimSpace(string(text)) == "":
		return "", fmt.Errorf("%s is empty; `fixpoint workflow --help` shows a script", path)
	}
	return string(text), nil
}

// wellFormed holds the digests of the scripts that have passed [Check]. A worker
// asks about its scripts twice a second, and each new answer costs a process.
var wellFormed sync.Map

// Check reports a syntax error with its file and line. It runs nothing of the script.
func Check(ctx context.Context, name, source string) error {
	digest := sha256.Sum256([]byte(source))
	if _, ok := wellFormed.Load(digest); ok {
		return nil
	}
	p := startProcess(ctx, "", maxCompute)
	defer p.close()
	_, err := tell(p, start{Name: name, Source: source, CheckOnly: true})
	if err == nil {
		wellFormed.Store(digest, true)
	}
	return err
}
