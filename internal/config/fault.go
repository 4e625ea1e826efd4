package config

import (
	"fmt"
	"strconv"
	"strings"
)

// Error lists everything that is wrong with a file, in the order of its lines.
type Error struct {
	Path   string
	Faults []Fault
}

// A Fault is one thing to mend.
type Fault struct {
	Line    int
	Key     string // dotted; empty for the file as a whole
	Message string
}

const maxFaultsShown = 50

func (e *Error) Error() string {
	var lines []string
	for i, fault := range e.Faults {
		if i == maxFaultsShown {
			lines = append(lines, fmt.Sprintf("and %d more", len(e.Faults)-i))
			break
		}
		text := fault.Message
		if fault.Key != "" {
			text = fault.Key + ": " + text
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", e.Path, fault.Line, printable(text)))
	}
	return strings.Join(lines, "\n")
}

// printable keeps a file's control characters away from the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

// quote shows a value in a message, cut short if it is long.
func quote(text string) string {
	const limit = 60
	if runes := []rune(text); len(runes) > limit {
		text = string(runes[:limit]) + "…"
	}
	return strconv.Quote(text)
}

// suggest names the choice that word was probably meant to be, or else them all.
func suggest(word string, choices []string) string {
	if match := closest(word, choices); match != "" {
		return fmt.Sprintf("did you mean %q?", match)
	}
	if len(choices) > 20 {
		return "docs/configuration.md lists the keys"
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// closest returns the choice within a slip or two of word, or one that starts
// or ends with it, or "".
func closest(word string, choices []string) string {
	if len(word) > maxNameLength {
		return ""
	}
	word = canonical(word)
	best, bestDistance := "", min(len(word)/3, 3)+1
	for _, choice := range choices {
		if d := distance([]rune(word), []rune(canonical(choice))); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	for _, choice := range choices {
		if strings.Contains("_"+choice+"_", "_"+word+"_") {
			return choice
		}
	}
	return ""
}

// distance counts the insertions, deletions, changes and swaps between two words.
func distance(a, b []rune) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			switch {
			case i == 0 || j == 0:
				rows[i][j] = i + j
			case a[i-1] == b[j-1]:
				rows[i][j] = rows[i-1][j-1]
			default:
				rows[i][j] = 1 + min(rows[i-1][j], rows[i][j-1], rows[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					rows[i][j] = min(rows[i][j], 1+rows[i-2][j-2])
				}
			}
		}
	}
	return rows[len(a)][len(b)]
}
