package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Promised compares what is on offer with a list under api/ of what has been
// released. Nothing listed may go. What is new must be added, which running the
// test with UPDATE_API=1 does.
func Promised(t *testing.T, list string, offered []string) {
	t.Helper()
	path := filepath.Join(Root(), "api", list)
	content, _ := os.ReadFile(path) // a missing list promises nothing yet
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(slices.Clone(offered), func(line string) bool { return slices.Contains(promised, line) })
	if len(added) == 0 {
		return
	}
	if os.Getenv("UPDATE_API") == "" {
		t.Fatalf("new, and kept for good once added to api/%s with UPDATE_API=1:\n%s", list, strings.Join(added, "\n"))
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(promised, added...))))
	if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}
