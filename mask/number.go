package mask

import (
	"strings"
	"unicode/utf8"
)

const (
	minDigits = 8
	maxDigits = 19
	maxMarks  = 8 // as in +33 (0)1 23 45 67 89

	wideDigitLead = 0xEF // the first byte of ０ to ９
)

// A number is a series of digit groups, normalised to ASCII.
type number struct {
	digits        string
	layout        string // each digit as "d", with the marks between: "(ddd) ddd-dddd"
	before, after string // the text around it
}

// findNumbers finds the personal data that is made of digits.
func findNumbers(found []span, text string) []span {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c-'0' > 9 && c != wideDigitLead {
			continue
		}
		if c, _ := narrow(text, i); !is(c, digit) {
			continue
		}
		value, ok := readIBAN(text, i)
		if !ok {
			value, ok = readNumber(text, i)
		}
		if ok {
			found = append(found, value)
			i = value.end
		}
		for c, size := narrow(text, i); is(c, digit); c, size = narrow(text, i) {
			i += size
		}
	}
	return found
}

// narrow returns the ASCII form of the character at an offset, or 0 if it has none.
func narrow(text string, i int) (c byte, size int) {
	if c := at(text, i); c < utf8.RuneSelf {
		return c, 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	switch {
	case r >= '！' && r <= '～':
		return byte(r - '！' + '!'), size
	case r >= '‐' && r <= '―', r == '−', r == 'ー':
		return '-', size
	case r == '\u3000', r == '\u00A0', r == '\u202F':
		return ' ', size
	}
	return 0, size
}

// narrowBefore is narrow for the character that ends at an offset.
func narrowBefore(text string, i int) (c byte, size int) {
	_, size = utf8.DecodeLastRuneInString(text[:i])
	if size > 0 {
		c, _ = narrow(text, i-size)
	}
	return c, size
}

// readNumber returns the longest personal number whose first digit is at an offset.
func readNumber(text string, first int) (longest span, ok bool) {
	start, standsAlone := numberStart(text, first)
	if !standsAlone {
		return span{}, false
	}
	var digitSpace [maxDigits + 1]byte
	var layoutSpace [maxDigits + maxMarks + 2]byte
	digits, layout := digitSpace[:0], layoutSpace[:0]
	for i, marks := start, 0; len(digits) <= maxDigits && len(layout)-len(digits) <= maxMarks && marks <= 3; {
		c, size := narrow(text, i)
		i += size
		switch {
		case is(c, digit):
			digits, layout, marks = append(digits, c), append(layout, 'd'), 0
		case strings.IndexByte(" -.()", c) >= 0, c == '+' && len(layout) == 0:
			layout = append(layout, c)
			marks++
			continue
		default:
			return longest, ok
		}
		// None of these kinds ends in a group of one digit.
		if len(digits) < minDigits || layout[len(layout)-2] != 'd' || !endsNumber(text, i) {
			continue
		}
		if kind := (number{string(digits), string(layout), text[:start], text[i:]}).kind(); kind != "" {
			longest, ok = span{start, i, kind}, true
		}
	}
	return longest, ok
}

// numberStart steps back over the "+" or "(" of a phone number. It reports false
// for digits inside a name, a fraction or a longer hyphenated code.
func numberStart(text string, first int) (start int, standsAlone bool) {
	c, size := narrowBefore(text, first)
	previous, _ := narrowBefore(text, first-size)
	switch {
	case c == '+' && !is(previous, alnum) && previous != ')', c == '(' && closesAreaCode(text, first):
		return first - size, true
	case c == '.' || c == '-':
		return first, !is(previous, digit)
	case c == ' ' && is(previous, digit) && text[first] > '0' && text[first] <= '9' && at(text, skip(text, first, digit)) == ' ':
		return first, skip(text, first, digit)-first >= 3 // a quick way through rows of small numbers
	}
	return first, c != '_' && startsWord(text, first)
}

func closesAreaCode(text string, i int) bool {
	for range 6 {
		c, size := narrow(text, i)
		if !is(c, digit) {
			return c == ')'
		}
		i += size
	}
	return false
}

func endsNumber(text string, i int) bool {
	c, size := narrow(text, i)
	next, _ := narrow(text, i+size)
	return !is(c, word) && (c != '.' && c != '-' || !is(next, digit))
}

func (n number) kind() string {
	switch {
	case n.isResidentNumber():
		return "KR_RRN"
	case n.isCard():
		return "CARD"
	case n.isMyNumber():
		return "JP_MY_NUMBER"
	case n.isSSN():
		return "US_SSN"
	case n.isPhone():
		return "PHONE"
	}
	return ""
}

func (n number) isBare() bool { return len(n.layout) == len(n.digits) }

// isGrouped reports whether the number has one of the layouts, with hyphens or
// with spaces.
func (n number) isGrouped(layouts ...string) bool {
	for _, layout := range layouts {
		if len(layout) == len(n.layout) && (n.layout == layout || n.layout == strings.ReplaceAll(layout, "-", " ")) {
			return true
		}
	}
	return false
}

// follows reports whether one of the labels stands shortly before the number.
func (n number) follows(labels ...string) bool {
	if is(at(n.before, len(n.before)-2), digit) && is(at(n.before, len(n.before)-1), blank) {
		return false // a row of numbers, where searching would be slow
	}
	near := strings.ToLower(n.before[max(0, len(n.before)-32):])
	for _, label := range labels {
		if i := strings.LastIndex(near, label); i >= 0 && !is(at(near, i-1), letter) {
			return true
		}
	}
	return false
}

func (n number) isCard() bool {
	if !n.isBare() && !n.isGrouped("dddd-dddd-dddd-dddd", "dddd-dddddd-ddddd", "dddd-dddddd-dddd", "dddd-dddd-dddd-ddd", "dddd-dddd-dddd-dddd-ddd") {
		return false
	}
	isInt64 := n.isBare() && len(n.digits) == 19 && !n.follows("card")
	return hasCardIssuer(n.digits) && passesLuhn(n.digits) && !isInt64
}

// hasCardIssuer checks the first digits and the length against the card networks'.
func hasCardIssuer(digits string) bool {
	switch prefix := digits[:2]; len(digits) {
	case 13:
		return prefix[0] == '4'
	case 14:
		return prefix == "30" || prefix == "36" || prefix == "38"
	case 15:
		return prefix == "34" || prefix == "37"
	case 16:
		return prefix >= "22" && prefix <= "27" || prefix == "35" || prefix >= "40" && prefix <= "69"
	case 19:
		return prefix[0] == '4' || prefix == "62"
	}
	return false
}

func (n number) isSSN() bool {
	d := n.digits
	return len(d) == 9 && d[:3] != "000" && d[:3] != "666" && d[0] != '9' && d[3:5] != "00" && d[5:] != "0000" &&
		(n.isGrouped("ddd-dd-dddd") || n.isBare() && n.follows("ssn", "social security"))
}

// isResidentNumber recognises a Korean resident registration number: a date of
// birth, a digit for century and sex, and six more. Those issued since October
// 2020 have no check digit.
func (n number) isResidentNumber() bool {
	d := n.digits
	if len(d) != 13 || d[2:4] < "01" || d[2:4] > "12" || d[4:6] < "01" || d[4:6] > "31" || d[6] < '1' || d[6] > '8' {
		return false
	}
	grouped := n.isGrouped("dddddd-ddddddd") || n.layout == "dddddd - ddddddd"
	bornSince := strings.IndexByte("3478", d[6]) >= 0 && d[:4] >= "2010" && d[:2] < "50"
	return (grouped || n.isBare()) && (passesResidentCheck(d) || grouped && bornSince || n.follows("주민", "rrn"))
}

// isMyNumber recognises a Japanese individual number.
func (n number) isMyNumber() bool {
	return len(n.digits) == 12 && (n.isBare() || n.isGrouped("dddd-dddd-dddd") && !n.isAmongFours()) &&
		strings.Count(n.digits, n.digits[:1]) < 11 && passesMyNumberCheck(n.digits)
}

// isAmongFours reports whether a further group of four digits stands beside a
// number whose own groups are separated by spaces, as in a mistyped card.
func (n number) isAmongFours() bool {
	last := len(n.before) - 1
	return strings.Contains(n.layout, " ") &&
		(at(n.before, last) == ' ' && skipBack(n.before, last, digit) == last-4 || at(n.after, 0) == ' ' && skip(n.after, 1, digit) == 5)
}

func (n number) isPhone() bool {
	d, count := n.digits, len(n.digits)
	switch {
	case count > 15 || strings.Count(n.layout, ".") == 1 || strings.Contains(n.layout, "  ") || strings.Contains(n.layout, ". ") ||
		strings.Count(n.layout, "(") != strings.Count(n.layout, ")") || strings.HasPrefix(n.layout, "dddd-dd-dd"):
		return false
	case n.layout[0] == '+':
		return d[0] != '0' && (count >= 11 || len(n.layout) > count+1)
	case n.isNorthAmerican():
		return true
	case d[0] == '0' && d[1] != '0' && count >= 9 && count <= 11 && n.isNational():
		return true
	}
	return count >= 9 && n.follows("phone", "tel:", "tel.", "tel ", `tel"`, "telephone", "mobile", "fax", "電話", "携帯", "전화", "휴대폰", "电话", "手机")
}

func (n number) isNorthAmerican() bool {
	layout, d := n.layout, n.digits
	if len(d) == 11 && d[0] == '1' {
		layout, d = strings.TrimLeft(layout[1:], "-. "), d[1:]
	}
	switch layout {
	case "ddd-ddd-dddd", "ddd.ddd.dddd", "(ddd) ddd-dddd", "(ddd)ddd-dddd", "(ddd) ddd dddd", "ddd ddd-dddd":
		return d[0] >= '2'
	}
	return false
}

// isNational recognises numbers that are dialled with a leading 0, as in Japan,
// Korea and most of Europe.
func (n number) isNational() bool {
	if n.isBare() {
		return len(n.digits) == 11 && n.digits[2] == '0' && strings.IndexByte("1789", n.digits[1]) >= 0 && strings.Trim(n.digits, "01") != ""
	}
	groups := strings.FieldsFunc(n.layout, func(r rune) bool { return r != 'd' })
	area, last := len(groups[0]), len(groups[len(groups)-1])
	return area >= 2 && area <= 5 && !strings.Contains(n.layout, " -") && (len(groups) == 3 && last >= 3 && len(groups[1]) >= 2 || len(groups) == 2 && area == 5 && last == 6)
}
