package sqldb

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{"", "plain 日本", "\x00", "\xff\xef\xb7", escapeMark + "00", "\xef" + escapeMark, "\uFFFD"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stored := escape(text)
		if !utf8.ValidString(stored) || strings.Contains(stored, "\x00") {
			t.Errorf("Postgres would refuse %q", stored)
		}
		if back := unescape(stored); back != text {
			t.Errorf("%q came back as %q", text, back)
		}
		unescape(text) // a hand-edited store must not cause a panic
	})
}
