package fixpoint_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDocsQuoteTheExamples(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		must(t, err)
		return string(data)
	}
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := squeeze(read("example_test.go"))
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/library.md")+read("docs/migration.md"), -1)
	if len(snippets) == 0 {
		t.Fatal("the docs have no Go in them")
	}
	for _, snippet := range snippets {
		for paragraph := range strings.SplitSeq(snippet[1], "\n\n") {
			if !strings.Contains(examples, squeeze(paragraph)) {
				t.Errorf("not in example_test.go:\n%s", paragraph)
			}
		}
	}
}
