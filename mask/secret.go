package mask

import "strings"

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
	case len(value) <= len("-0x")+16 && strings.HasPrefix(strings.TrimPrefix(value, "-"), "0x"):
		return false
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
