package mask

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// A class is a set of ASCII characters.
type class uint16

const (
	digit class = 1 << iota
	upper
	lower
	underscore
	hyphen
	dot
	plusSlash // and the rest of base64: + / =
	blank

	letter    = upper | lower
	alnum     = letter | digit
	word      = alnum | underscore
	base64URL = word | hyphen
	base64Std = alnum | plusSlash
)

var classes = func() (table [256]class) {
	for set, members := range map[class]string{
		digit: "0123456789", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", lower: "abcdefghijklmnopqrstuvwxyz",
		underscore: "_", hyphen: "-", dot: ".", plusSlash: "+/=", blank: " \t",
	} {
		for _, c := range []byte(members) {
			table[c] = set
		}
	}
	return table
}()

func is(c byte, set class) bool { return classes[c]&set != 0 }

// at returns the byte at an offset, or 0 outside the text.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// skip returns the end of the run of characters in set that starts at i.
func skip(text string, i int, set class) int {
	for i < len(text) && is(text[i], set) {
		i++
	}
	return i
}

// skipBack returns the start of the run of characters in set that ends at i.
func skipBack(text string, i int, set class) int {
	for i > 0 && is(text[i-1], set) {
		i--
	}
	return i
}

// classesOf returns the classes that occur in text.
func classesOf(text string) (seen class) {
	for i := range len(text) {
		seen |= classes[text[i]]
	}
	return seen
}

// startsWord reports whether no letter or digit comes just before an offset. The
// last character of an escape (\n, %3D, a terminal's colour code) is not one.
func startsWord(text string, i int) bool {
	c := at(text, i-1)
	if !is(c, alnum) || at(text, i-3) == '%' || at(text, i-2) == '\\' && strings.IndexByte("nrt", c) >= 0 {
		return true
	}
	if c != 'm' && c != 'K' {
		return false
	}
	for i -= 2; is(at(text, i), digit) || at(text, i) == ';'; {
		i--
	}
	return at(text, i) == '[' && at(text, i-1) == '\x1b'
}

// A prefilter finds the offsets at which one of a set of strings may start, by a
// hash of their first three bytes.
type prefilter [1 << prefilterBits]bool

const prefilterBits = 14

func slot(window uint32) uint32 {
	return window * (0x9E3779B1 << 8 & 0xFFFFFFFF) >> (32 - prefilterBits) // the shift drops the fourth byte
}

func (f *prefilter) add(prefix string) {
	f[slot(uint32(prefix[0])<<16|uint32(prefix[1])<<8|uint32(prefix[2]))] = true
}

// next returns the first candidate from an offset on, or -1.
func (f *prefilter) next(text string, from int) int {
	if from+2 >= len(text) {
		return -1
	}
	window := uint32(text[from])<<8 | uint32(text[from+1])
	for i, c := range []byte(text[from+2:]) {
		window = window<<8 | uint32(c)
		if f[slot(window)] {
			return from + i
		}
	}
	return -1
}

const minLiteral = 4

// literals is a set of exact values. The cost of a search does not grow with
// their number. The zero value is empty.
type literals struct {
	filter  *prefilter
	lengths map[string][]int // by the first minLiteral bytes, ascending
	values  map[string]bool
}

func (l *literals) add(value string) {
	if l.filter == nil {
		*l = literals{new(prefilter), map[string][]int{}, map[string]bool{}}
	}
	l.filter.add(value)
	l.values[value] = true
	prefix := value[:minLiteral]
	if i, found := slices.BinarySearch(l.lengths[prefix], len(value)); !found {
		l.lengths[prefix] = slices.Insert(l.lengths[prefix], i, len(value))
	}
}

// addEscaped adds a value as it stands in plain text, in JSON and in a URL.
func (l *literals) addEscaped(value string) {
	forHTML, _ := json.Marshal(value) // every string can be encoded
	for _, quoted := range []string{quote(value), string(forHTML)} {
		l.add(quoted[1 : len(quoted)-1])
	}
	l.add(value)
	l.add(url.QueryEscape(value))
	l.add(url.PathEscape(value))
}

func (l *literals) find(found []span, text string) []span {
	if l.filter == nil {
		return found
	}
	for i := l.filter.next(text, 0); i >= 0 && i+minLiteral <= len(text); i = l.filter.next(text, i+1) {
		for _, n := range slices.Backward(l.lengths[text[i:i+minLiteral]]) {
			if i+n <= len(text) && l.values[text[i:i+n]] {
				found = append(found, span{i, i + n, kindSecret})
				break
			}
		}
	}
	return found
}
