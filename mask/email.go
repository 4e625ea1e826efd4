package mask

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

func findEmails(found []span, text string) []span {
	for _, sign := range []string{"@", "＠"} {
		for i := 0; ; i += len(sign) {
			n := strings.Index(text[i:], sign)
			if n < 0 {
				break
			}
			i += n
			start, end := localStart(text, i), domainEnd(text, i+len(sign))
			if start < i && end > 0 && text[start:i] != "git" && !isInAuthority(text, start) {
				found = append(found, span{start, end, "EMAIL"})
			}
		}
	}
	return found
}

// isInAuthority reports whether an offset is in the user:password of a URL.
func isInAuthority(text string, i int) bool {
	before := text[max(0, i-longRun):i]
	return strings.HasSuffix(before[:strings.LastIndexAny(before, "/?,\"' \t\n")+1], "://")
}

// isAddressLetter leaves out scripts that are written without spaces, whose text
// runs right up to an address.
func isAddressLetter(r rune) bool {
	if r < utf8.RuneSelf {
		return is(byte(r), alnum)
	}
	return unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek) || r >= '０' && r <= '９'
}

// localStart returns the start of the part of an address before its @.
func localStart(text string, sign int) int {
	start := sign
	for start > 0 {
		r, size := utf8.DecodeLastRuneInString(text[:start])
		isApostrophe := r == '\'' && is(at(text, start-2), letter)
		if !isAddressLetter(r) && !strings.ContainsRune("._%+-", r) && !isApostrophe {
			break
		}
		start -= size
	}
	if at(text, start-1) == '\\' && strings.IndexByte("nrt", text[start]) >= 0 {
		start++
	}
	return sign - len(strings.TrimLeft(text[start:sign], ".+-"))
}

// domainEnd returns the end of the domain name at an offset, or 0 if there is none.
func domainEnd(text string, start int) int {
	rest := text[start:]
	if n := strings.IndexFunc(rest, func(r rune) bool { return !isAddressLetter(r) && r != '.' && r != '-' }); n >= 0 {
		rest = rest[:n]
	}
	domain, _, _ := strings.Cut(rest, "..")
	domain = strings.TrimRight(domain, ".-")
	lastDot := strings.LastIndexByte(domain, '.')
	top := domain[lastDot+1:]
	if lastDot < 1 || len(top) < 2 || classesOf(top)&(digit|hyphen) != 0 || at(text, start+len(domain)) == '(' && len(top) > 3 {
		return 0
	}
	// File names such as logo@2x.png, and module@v1.2.3.zip.
	if strings.Contains(" png jpg jpeg gif svg webp js css json txt go mod zip info service ", " "+top+" ") {
		return 0
	}
	return start + len(domain)
}
