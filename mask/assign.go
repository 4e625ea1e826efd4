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
			if value, ok := readAssignment(text, i); ok {
				found = append(found, value)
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
	value, where := readValue(text, skip(text, start, blank))
	if tight && classesOf(name)&lower == 0 {
		where = inEnvironment
	}
	value.kind = kind
	return value, isSecretValue(kind, text[value.start:value.end], where)
}

func isNameCloser(c byte) bool { return c == '"' || c == '\'' || c == ']' || c == '\\' }

// readValue reads a quoted or bare value. It is empty if it is part of an expression.
func readValue(text string, start int) (span, setting) {
	rest := text[start:min(len(text), start+maxValue)]
	for _, mark := range []string{`"`, `'`, "`", `\"`} {
		if strings.HasPrefix(rest, mark) {
			start += len(mark)
			return span{start: start, end: start + quotedLength(rest[len(mark):], mark)}, inQuotes
		}
	}
	n := 0
	for n < len(rest) && rest[n] > ' ' && strings.IndexByte("\"'`\\", rest[n]) < 0 && !startsParameter(rest, n) {
		n++
	}
	value := strings.TrimRight(rest[:n], ",;)}]")
	if isExpression(value) || len(value) < n && !looksGenerated(value) {
		value = ""
	}
	return span{start: start, end: start + len(value)}, inOpen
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

// secretEndings are the ends of names, in lower case and without separators,
// whose values are secret.
var secretEndings = []struct{ ending, kind string }{
	{"password", kindPassword}, {"passwd", kindPassword}, {"passphrase", kindPassword},
	{"secret", kindSecret}, {"token", kindSecret}, {"credential", kindSecret}, {"credentials", kindSecret},
	{"apikey", kindSecret}, {"secretkey", kindSecret}, {"accesskey", kindSecret}, {"privatekey", kindSecret},
	{"accountkey", kindSecret}, {"signingkey", kindSecret}, {"encryptionkey", kindSecret}, {"masterkey", kindSecret},
	{"licensekey", kindSecret}, {"authkey", kindSecret}, {"appkey", kindSecret}, {"secretkeybase", kindSecret},
	{"authorization", kindSecret}, {"clientkeydata", kindSecret},
}

// endsSecretName is a quick test of a name's last letter.
func endsSecretName(c byte) bool {
	switch c | 0x20 {
	case 'a', 'd', 'e', 'h', 'l', 'n', 's', 't', 'y':
		return true
	}
	return false
}

// secretName returns the kind of secret that a name holds, or "".
func secretName(name string) string {
	var buffer [16]byte
	start := len(buffer)
	for i := len(name) - 1; i >= 0 && start > 0; i-- {
		if is(name[i], alnum) {
			start--
			buffer[start] = name[i] | 0x20
		}
	}
	tail := string(buffer[start:])
	if len(name) > maxName || len(tail) < 4 || strings.HasSuffix(tail, "pagetoken") {
		return ""
	}
	for _, secret := range secretEndings {
		if secret.ending[len(secret.ending)-1] == tail[len(tail)-1] && strings.HasSuffix(tail, secret.ending) {
			return secret.kind
		}
	}
	// These are ordinary words too, and count only as in DB_PASS or STRIPE_KEY.
	if i := strings.LastIndexByte(name, '_'); i >= 0 && classesOf(name)&lower == 0 && !strings.Contains(name, "PUBLI") {
		switch name[i+1:] {
		case "PASS", "PWD":
			return kindPassword
		case "KEY", "AUTH", "PAT":
			return kindKey
		}
	}
	return ""
}

// kindKey marks names such as STRIPE_KEY, which SORT_KEY shows to be ambiguous.
const kindKey = "KEY"

// isSecretValue judges a value that is assigned to a name of the given kind.
func isSecretValue(kind, value string, where setting) bool {
	if len(value) < 4 || len(value) > maxValue || isStandIn(value) {
		return false
	}
	seen := classesOf(value)
	isName := is(value[0], letter|underscore) && skip(value, 0, word|dot) == len(value)
	switch {
	case kind == kindKey:
		return len(value) >= 16 && seen&blank == 0 && looksGenerated(value)
	case where == inEnvironment:
		return kind == kindPassword || len(value) >= 8
	case seen&blank != 0:
		return false
	case kind == kindPassword && where == inQuotes:
		return len(value) >= 6
	case kind == kindPassword:
		return len(value) >= 6 && (!isName || seen&digit != 0 && seen&dot == 0)
	case where == inOpen && isName:
		return len(value) >= 16 && seen&dot == 0 && looksGenerated(value)
	}
	return len(value) >= 8 && looksGenerated(value)
}

// looksGenerated tells a key from a word or a name: letters and digits alternate
// in it, or its letter case changes more often than in any name.
func looksGenerated(value string) bool {
	digits, cases := 0, 0
	for i := 1; i < len(value); i++ {
		switch classes[value[i-1]] | classes[value[i]] {
		case digit | lower, digit | upper:
			digits++
		case letter:
			cases++
		}
	}
	return digits >= 3 || digits > 0 && len(value) >= 16 && classesOf(value)&letter != letter ||
		len(value) >= 16 && 5*(digits+cases) >= 2*len(value)
}

// isStandIn reports whether a value only refers to a secret, or marks its place.
func isStandIn(value string) bool {
	if isReference(value) || strings.Trim(value, "*xX.•") == "" {
		return true
	}
	if classesOf(value)&digit != 0 {
		return false
	}
	name := strings.ToLower(value)
	switch name {
	case "true", "false", "null", "none", "undefined", "string", "required", "optional", "pass", "pwd", "test":
		return true
	}
	for _, marker := range []string{"your", "example", "changeme", "placeholder", "redacted", "xxx", "...", "environ", "env."} {
		if strings.Contains(name, marker) {
			return true
		}
	}
	return isFieldName(value)
}

// isFieldName recognises password, new_password and API_KEY, but not
// supersecretpassword.
func isFieldName(value string) bool {
	if skip(value, 0, word|dot) < len(value) {
		return false
	}
	for _, secret := range secretEndings {
		if strings.EqualFold(value, secret.ending) {
			return true
		}
	}
	return classesOf(value)&(upper|underscore|dot) != 0 && secretName(value) != ""
}

// isReference recognises variables, templates, format verbs and paths.
func isReference(value string) bool {
	for _, prefix := range []string{"${", "$(", "{{", "#{", "%(", "%s", "%v", "%q", "./", "../", "~/", "/run/", "/etc/", "/var/", "/home/", "/tmp/", "/Users/"} {
		if strings.HasPrefix(value, prefix) {
			return true
		}
	}
	first, last := value[0], value[len(value)-1]
	return first == '$' && skip(value, 1, word) == len(value) && !looksGenerated(value) ||
		first == '<' && last == '>' || first == '{' && last == '}' || first == '[' && last == ']' || first == '%' && last == '%'
}

// isDistinctive reports whether a value can be masked wherever it occurs without
// hitting ordinary words, as the password "postgres" would.
func isDistinctive(value string) bool {
	seen := classesOf(value)
	return len(value) >= 16 || len(value) >= 6 && seen&digit != 0 && seen&letter != 0 ||
		len(value) >= 8 && skip(value, 0, letter|underscore|hyphen|dot|blank) < len(value)
}

// isSecretVariable judges an environment variable.
func isSecretVariable(name, value string) bool {
	kind := secretName(strings.ToUpper(name))
	return kind != "" && isSecretValue(kind, value, inEnvironment) && (isDistinctive(value) || len(value) >= 12)
}
