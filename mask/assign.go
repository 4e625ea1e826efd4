package mask

import "strings"

// A setting is the syntax around an assigned value. The more it could be code,
// the more the value has to look like a secret.
type setting int

const (
	inEnvironment setting = iota // NAME=value
	inQuotes                     // name: "value"
	inOpen                       // name: value, name = value, ?name=value
)

const (
	maxName  = 64
	maxValue = 4096
)

// findAssigned finds values by the name that they are assigned to.
func findAssigned(found []span, text string) []span {
	for _, operator := range []byte("=:") {
		for i := 0; ; i++ {
			n := strings.IndexByte(text[i:], operator)
			if n < 0 {
				break
			}
			i += n
			value, ok := readAssignment(text, i)
			if ok {
				found = append(found, value)
			}
			if ok || value.end-i > longRun {
				i = value.end - 1
			}
		}
	}
	return found
}

func readAssignment(text string, operator int) (span, bool) {
	end := skipBack(text, operator, blank)
	for n := 0; n < 3 && isNameCloser(at(text, end-1)); n++ {
		end--
	}
	if !endsSecretName(at(text, end-1)) {
		return span{}, false
	}
	name := text[skipBack(text, end, base64URL):end]
	kind := secretName(name)
	if kind == "" {
		return span{}, false
	}
	start := operator + 1
	if pair := text[operator:min(len(text), start+1)]; pair == ":=" || pair == "=>" {
		start++
	} else if pair == "==" || pair == "::" {
		return span{}, false
	}
	tight := end == operator && text[start-1] == '=' && !is(at(text, start), blank)
	where := inOpen
	if tight && classesOf(name)&lower == 0 {
		where = inEnvironment
	}
	value, quoted := readValue(text, skip(text, start, blank), where)
	if quoted && where == inOpen {
		where = inQuotes
	}
	value.kind = kind
	return value, isSecretValue(kind, text[value.start:value.end], where)
}

func isNameCloser(c byte) bool { return c == '"' || c == '\'' || c == ']' || c == '\\' }

// readValue reads a quoted or bare value. It is empty if it is part of an expression.
func readValue(text string, start int, where setting) (_ span, quoted bool) {
	rest := text[start:min(len(text), start+maxValue)]
	for _, mark := range []string{`"`, `'`, "`", `\"`} {
		if strings.HasPrefix(rest, mark) {
			start += len(mark)
			return span{start: start, end: start + quotedLength(rest[len(mark):], mark)}, true
		}
	}
	n := 0
	for n < len(rest) && rest[n] > ' ' && strings.IndexByte("\"'`\\", rest[n]) < 0 && !startsParameter(rest, n) {
		n++
	}
	bare := strings.TrimRight(rest[:n], ";")
	value := strings.TrimRight(bare, ",)}]")
	isListed := len(value) < len(bare)
	// A generated password in an environment file may hold any bracket.
	mayBeCode := where != inEnvironment || isListed || strings.HasSuffix(value, "(") || strings.HasSuffix(value, "[")
	if mayBeCode && isExpression(value) || isListed && !looksGenerated(value) {
		return span{start + n, start + n, ""}, false
	}
	return span{start: start, end: start + len(value)}, false
}

// quotedLength returns the length of the text before a closing mark on the same
// line, or 0 if there is none.
func quotedLength(text, mark string) int {
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		if strings.HasPrefix(text[i:], mark) {
			return i
		}
		if text[i] == '\\' {
			i++
		}
	}
	return 0
}

// startsParameter reports whether the next name=value of a query or a
// connection string starts at an offset.
func startsParameter(text string, i int) bool {
	if c := text[i]; c != '&' && c != ';' && c != ',' {
		return false
	}
	end := skip(text, i+1, word|blank)
	return end > i+1 && at(text, end) == '='
}

// isExpression reports whether a bare value starts as a call, an index or a
// composite literal does.
func isExpression(value string) bool {
	value = strings.TrimLeft(value, "&*!")
	end := skip(value, 0, word|dot)
	rest := value[end:]
	return rest != "" && strings.IndexByte("([{<", rest[0]) >= 0 || strings.HasPrefix(rest, "::") ||
		strings.HasPrefix(rest, "->") || strings.HasPrefix(rest, "?.")
}
