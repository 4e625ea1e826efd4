// Package term writes for people: progress, colour, and outside text made safe
// for a terminal.
package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	xterm "golang.org/x/term"
)

// Clean removes escape sequences and control characters, but for tabs and line
// ends, so that outside text cannot drive the terminal.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// OneLine cleans text and fits it on one line of the given width.
func OneLine(text string, width int) string {
	return ansi.Truncate(strings.Join(strings.Fields(Clean(text)), " "), width, "…")
}

// EndLine returns text with a line end, if it has none.
func EndLine(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal[S any](stream S) bool {
	file, ok := any(stream).(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// Width is the terminal's width in columns, or 120 for anything else.
func Width(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := xterm.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 120
}

// Tone is the colour of a piece of text.
type Tone string

// The tones.
const (
	Plain Tone = ""
	Bold  Tone = "1"
	Faint Tone = "2"
	Bad   Tone = "31"
	Good  Tone = "32"
	Warn  Tone = "33"
)

// A Painter colours text, or leaves it alone.
type Painter bool

// PainterFor colours only for a capable terminal, and never under NO_COLOR.
func PainterFor(w io.Writer) Painter {
	return Painter(animated(w) && os.Getenv("NO_COLOR") == "")
}

func animated(w io.Writer) bool { return IsTerminal(w) && os.Getenv("TERM") != "dumb" }

// Paint returns text in a tone.
func (p Painter) Paint(tone Tone, text string) string {
	if !p || tone == Plain {
		return text
	}
	return "\x1b[" + string(tone) + "m" + text + "\x1b[m"
}

// Elapsed rounds a duration for reading.
func Elapsed(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Dollars writes a cost, which is nil when unknown.
func Dollars(usd *float64) string {
	switch {
	case usd == nil:
		return "unknown"
	case *usd > 0 && *usd < 0.1:
		return fmt.Sprintf("$%.4f", *usd)
	}
	return fmt.Sprintf("$%.2f", *usd)
}
