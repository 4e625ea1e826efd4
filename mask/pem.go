package mask

import (
	"encoding/base64"
	"strings"
)

// maxPrivateKey is far above the size of a 16,384-bit RSA key.
const maxPrivateKey = 64 << 10

// readPrivateKey reads a PEM or PGP private key, however its lines are quoted,
// numbered or escaped. A key that was cut short is masked as far as it goes.
func readPrivateKey(text string, start, body int) (span, bool) {
	label := skip(text[:min(len(text), body+64)], body, upper|digit|blank)
	if !strings.Contains(text[body:label], "PRIVATE KEY") || !strings.HasPrefix(text[label:], "-----") {
		return span{}, false
	}
	body = label + len("-----")
	inside := text[body:min(len(text), body+maxPrivateKey)]
	if i := strings.Index(inside, "-----"); i >= 0 {
		inside = inside[:i]
	}
	end := keyMaterialEnd(inside)
	if end == 0 {
		return span{}, false
	}
	if footer := "-----END " + text[start+len("-----BEGIN "):body]; len(inside)-end < maxKeyGap && strings.HasPrefix(text[body+len(inside):], footer) {
		end = len(inside) + len(footer)
	}
	return span{start, body + end, kindPrivateKey}, true
}

// maxKeyGap leaves room for headers, line numbers and a short last line between
// the long lines of a key.
const maxKeyGap = 200

// keyMaterialEnd returns the end of the last line of base64 in a sequence of
// them, or 0 if text does not open with one.
func keyMaterialEnd(text string) (end int) {
	for i := 0; i < len(text) && i-end < maxKeyGap; i++ {
		run := skip(text, i, base64Std)
		if run-i >= 20 && (classesOf(text[i:run])&alnum == alnum || run-i >= 40) {
			end = run
		}
		i = run
	}
	return end
}

// isBasicCredential reports whether text is user:password in base64.
func isBasicCredential(text string) bool {
	decoded, err := base64.StdEncoding.DecodeString(text)
	plain := string(decoded)
	return err == nil && len(text) >= 8 && strings.Contains(plain, ":") &&
		!strings.ContainsFunc(plain, func(r rune) bool { return r < ' ' || r == '\uFFFD' })
}
