package mask

import (
	"strings"
	"sync"
)

// A shape is a family of credentials: a fixed prefix and a random body.
type shape struct {
	prefixes string // separated by spaces; at least three bytes each
	body     class
	min, max int // length of the body; a max of 0 is no limit
	kind     string
}

var shapes = []shape{
	{"sk-ant-", base64URL, 16, 0, kindAPIKey},                                           // Anthropic
	{"sk-", base64URL, 20, 0, kindAPIKey},                                               // OpenAI and compatible services
	{"sk_live_ sk_test_ rk_live_ rk_test_", alnum, 16, 0, kindAPIKey},                   // Stripe
	{"whsec_", base64Std, 24, 0, kindAPIKey},                                            // webhook signing
	{"AKIA ASIA ABIA ACCA", upper | digit, 16, 16, kindAPIKey},                          // AWS
	{"AIza", base64URL, 35, 35, kindAPIKey},                                             // Google
	{"GOCSPX- ya29.", base64URL | dot, 24, 0, kindToken},                                // Google OAuth
	{"ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", word, 20, 0, kindToken},                    // GitHub
	{"glpat- glrt- gldt- glptt-", base64URL | dot, 20, 0, kindToken},                    // GitLab
	{"xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", base64URL, 16, 0, kindToken},    // Slack
	{"hooks.slack.com/services/", base64Std, 30, 0, kindToken},                          // Slack webhooks
	{"discord.com/api/webhooks/", base64URL | plusSlash, 60, 0, kindToken},              // Discord webhooks
	{"npm_ hf_ gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_", alnum, 30, 0, kindToken},        // npm, Hugging Face, Groq, xAI, Perplexity, Replicate, Linear, Notion, Supabase
	{"shpat_ shpca_ shppa_ shpss_ dop_v1_ doo_v1_ dor_v1_", alnum, 32, 0, kindToken},    // Shopify, DigitalOcean
	{"pypi-Ag rubygems_ dckr_pat_ hvs. hvb. glsa_ tskey-", base64URL, 24, 0, kindToken}, // PyPI, RubyGems, Docker, Vault, Grafana, Tailscale
	{"ATATT3 sntrys_ sntryu_ glc_", base64URL | plusSlash, 40, 0, kindToken},            // Atlassian, Sentry, Grafana Cloud
	{"SG.", base64URL | dot, 60, 0, kindAPIKey},                                         // SendGrid
	{"AGE-SECRET-KEY-1", upper | digit, 58, 58, kindPrivateKey},                         // age
}

// A trigger is a prefix, and how to read what starts with it. When read finds
// nothing, the end of its span says how far it is pointless to look again.
type trigger struct {
	prefix string
	read   func(text string, start, body int) (span, bool)
}

type triggerTable struct {
	filter   prefilter
	byPrefix map[string][]trigger // by the first three bytes
}

var triggers = sync.OnceValue(func() *triggerTable {
	table := &triggerTable{byPrefix: map[string][]trigger{}}
	all := []trigger{
		{"eyJ", readJWT}, {"-----BEGIN ", readPrivateKey}, {"://", readURLPassword},
		{"Bearer ", readBearer}, {"bearer ", readBearer}, {"Basic ", readBasic},
	}
	for _, family := range shapes {
		for prefix := range strings.FieldsSeq(family.prefixes) {
			all = append(all, trigger{prefix, family.read})
		}
	}
	for _, t := range all {
		table.filter.add(t.prefix)
		table.byPrefix[t.prefix[:3]] = append(table.byPrefix[t.prefix[:3]], t)
	}
	return table
})

// findTokens finds the secrets that announce themselves with a prefix.
func findTokens(found []span, text string) []span {
	table := triggers()
	for i := table.filter.next(text, 0); i >= 0; {
		next := i + 1
		for _, t := range table.byPrefix[text[i:i+3]] {
			if !strings.HasPrefix(text[i:], t.prefix) || is(text[i], alnum) && !startsWord(text, i) {
				continue
			}
			token, ok := t.read(text, i, i+len(t.prefix))
			next = max(next, token.end)
			if ok {
				found = append(found, token)
				break
			}
		}
		i = table.filter.next(text, next)
	}
	return found
}

// longRun is the length past which a rejected run is not searched again for a
// prefix inside it, which would take quadratic time.
const longRun = 256

func rejected(start, end int) (span, bool) {
	if end-start > longRun {
		return span{end: end}, false
	}
	return span{}, false
}

func (s shape) read(text string, start, body int) (span, bool) {
	run := skip(text, body, s.body)
	end := max(body, skipBack(text, run, dot))
	if n := end - body; n < s.min || s.max > 0 && n > s.max {
		return rejected(start, run)
	}
	// A short prefix also starts ordinary names, as in sk-ecdsa-sha2-nistp256.
	if body-start <= 4 && s.body&(hyphen|underscore) != 0 && !hasRandomPart(text[body:end]) {
		return rejected(start, run)
	}
	return span{start, end, s.kind}, true
}

// hasRandomPart tells a generated string from words joined by punctuation.
func hasRandomPart(text string) bool {
	for i := 0; i < len(text); i++ {
		end := skip(text, i, alnum)
		if part := text[i:end]; len(part) >= 16 || len(part) >= 8 && classesOf(part) == alnum {
			return true
		}
		i = end
	}
	return false
}

// readJWT reads three or five base64 parts, joined by dots.
func readJWT(text string, start, body int) (span, bool) {
	run := skip(text, body, base64URL|dot)
	token := strings.TrimRight(text[start:run], ".")
	if len(token) < 30 || strings.Count(token, ".") < 2 {
		return rejected(start, run)
	}
	return span{start, start + len(token), kindToken}, true
}

func readBearer(text string, start, body int) (span, bool) {
	run := skip(text, body, base64URL|plusSlash|dot)
	token := strings.TrimRight(text[body:run], ".")
	if len(token) < 12 || !looksGenerated(token) || isStandIn(token) {
		return span{}, false
	}
	return span{body, body + len(token), kindSecret}, true
}

// readBasic reads HTTP basic credentials, which are a base64 user:password.
func readBasic(text string, _, body int) (span, bool) {
	end := skip(text, body, base64Std)
	if !isBasicCredential(text[body:end]) {
		return span{}, false
	}
	return span{body, end, kindSecret}, true
}

// readURLPassword reads the password of scheme://user:password@host. As in
// net/url, the last @ ends it.
func readURLPassword(text string, _, body int) (span, bool) {
	end := body
	for end < len(text) && text[end] > ' ' && strings.IndexByte("/\"`<>\\", text[end]) < 0 {
		end++
	}
	authority := text[body:end]
	colon, host := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if colon < 0 || host <= colon+1 || strings.ContainsAny(authority[:colon], "[?#,'") {
		return span{}, false
	}
	password := authority[colon+1 : host]
	if port := skip(password, 0, digit); port > 0 && strings.IndexByte("?#,'", at(password, port)) >= 0 || isStandIn(password) {
		return span{}, false
	}
	return span{body + colon + 1, body + host, kindPassword}, true
}
