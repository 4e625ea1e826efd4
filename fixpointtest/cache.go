package fixpointtest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxBreakpoints = 4
	lookback       = 20
	shortTTL       = "5m"
	longTTL        = "1h"
)

// ttlOf returns the lifetime that a cache_control value asks for, or "" for none.
func ttlOf(marker gjson.Result) string {
	if marker.Type == gjson.Null {
		return ""
	}
	return cmp.Or(marker.Get("ttl").Str, shortTTL)
}

// markers returns the lifetimes of the breakpoints in and on a part.
func (p part) markers() (ttls []string) {
	if !strings.Contains(p.JSON, `"cache_control"`) {
		return nil
	}
	for _, marked := range append(p.inner(), p) {
		if ttl := ttlOf(marked.get("cache_control")); ttl != "" {
			ttls = append(ttls, ttl)
		}
	}
	return ttls
}

func checkMarkers(r *request) *apiError {
	var all, last []string
	programmatic := map[string]bool{}
	for _, p := range r.parts() {
		if p.Type == "tool_use" {
			programmatic[p.ID] = p.isProgrammatic()
		}
		last = p.markers()
		if len(last) > 0 && (p.isThinking() || programmatic[p.ID]) {
			return invalid("%s: cache_control cannot be set on thinking, or on calls from code execution and their results", p.path)
		}
		all = append(all, last...)
	}
	if ttl := ttlOf(r.top["cache_control"]); ttl != "" {
		if len(last) > 0 && last[len(last)-1] != ttl {
			return invalid("cache_control: the top-level ttl differs from that of the last block")
		}
		all = append(all, ttl)
	}
	return checkLifetimes(all)
}

func checkLifetimes(ttls []string) *apiError {
	if len(ttls) > maxBreakpoints {
		return invalid("A maximum of %d blocks with cache_control may be provided. Found %d.", maxBreakpoints, len(ttls))
	}
	for i, ttl := range ttls {
		if !oneOf(ttl, shortTTL, longTTL) {
			return invalid("cache_control.ttl: Input should be '5m' or '1h'")
		}
		if ttl == longTTL && slices.Contains(ttls[:i], shortTTL) {
			return invalid("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")
		}
	}
	return nil
}

// A prefix is the prompt up to and including one part.
type prefix struct {
	key      string
	tokens   int
	position int    // a run of calls, or of results, has one position
	ttl      string // set at a breakpoint
}

func (r *request) prefixes() []prefix {
	parts := slices.DeleteFunc(slices.Clone(r.readParts()), part.isDeferred)
	settings := r.cacheSettings()
	var prefixes []prefix
	current, lastMarkable := prefix{key: r.Model}, -1
	for i, p := range parts {
		// The cache, unlike a signature, sees the order of an input's keys.
		current.key = digest(current.key, settings[p.role], p.meaning(), gjson.Get(p.Input, "@ugly").Raw)
		current.tokens += p.tokens()
		if i == 0 || p.Type != parts[i-1].Type || !oneOf(p.Type, "tool_use", "tool_result") {
			current.position++
		}
		current.ttl = cmp.Or(p.markers()...)
		if !p.isThinking() {
			lastMarkable = i
		}
		prefixes = append(prefixes, current)
	}
	if ttl := ttlOf(r.top["cache_control"]); ttl != "" && lastMarkable >= 0 {
		prefixes[lastMarkable].ttl = ttl
	}
	return prefixes
}

// cacheSettings returns, by role, the settings whose change invalidates its parts.
func (r *request) cacheSettings() map[string]string {
	speed := r.top["speed"].Str
	messages := digest(speed, canonical(r.top["tool_choice"]), canonical(r.top["thinking"]),
		r.top["output_config"].Get("effort").Str, strconv.FormatBool(len(r.images()) > 0))
	return map[string]string{roleSystemPrompt: speed, "user": messages, "assistant": messages}
}

// A cache holds the prefixes that were written, by key.
type cache map[string]cacheEntry

type cacheEntry struct {
	used time.Time
	life time.Duration
}

// bill is the usage of one model call.
type bill struct {
	Usage
	longWrites int // the part of CacheWriteTokens that is kept for an hour
}

// charge reads the longest cached prefix, and writes the breakpoints after it.
func (c cache) charge(prefixes []prefix, minimum int, now time.Time) (b bill) {
	if len(prefixes) == 0 {
		return b
	}
	b.CacheReadTokens = c.read(prefixes, now)
	cached := b.CacheReadTokens
	for _, p := range prefixes {
		if p.ttl == "" || p.tokens < minimum {
			continue
		}
		written := max(0, p.tokens-cached)
		cached += written
		b.CacheWriteTokens += written
		c[p.key] = cacheEntry{now, 5 * time.Minute}
		if p.ttl == longTTL {
			b.longWrites += written
			c[p.key] = cacheEntry{now, time.Hour}
		}
	}
	b.InputTokens = prefixes[len(prefixes)-1].tokens - cached
	return b
}

// read returns the size of the longest live prefix within reach of a breakpoint,
// and renews it.
func (c cache) read(prefixes []prefix, now time.Time) int {
	breakpoint := -1 // position of the nearest one at or after p
	for _, p := range slices.Backward(prefixes) {
		if p.ttl != "" {
			breakpoint = p.position
		}
		entry, ok := c[p.key]
		if ok && breakpoint >= 0 && breakpoint-p.position < lookback && now.Sub(entry.used) < entry.life {
			c[p.key] = cacheEntry{now, entry.life}
			return p.tokens
		}
	}
	return 0
}

func (b bill) fields() fields {
	return fields{
		"input_tokens": b.InputTokens, "output_tokens": b.OutputTokens,
		"cache_read_input_tokens": b.CacheReadTokens, "cache_creation_input_tokens": b.CacheWriteTokens,
		"cache_creation": fields{"ephemeral_5m_input_tokens": b.CacheWriteTokens - b.longWrites, "ephemeral_1h_input_tokens": b.longWrites},
	}
}

// price sets the message's usage from the prompt's, and returns all that is
// billed. A compaction is a call of its own, which only "iterations" shows.
func (m *message) price(prompt bill, scripted *Usage) Usage {
	answer, summary := prompt, bill{}
	for _, block := range m.content {
		tokens := part{Block: block}.tokens()
		if block.isSummary() {
			summary, answer = prompt, bill{Usage: Usage{InputTokens: tokens}}
			summary.OutputTokens = tokens
		} else {
			answer.OutputTokens += tokens
		}
	}
	answer.OutputTokens = max(1, answer.OutputTokens)
	if scripted != nil {
		answer = bill{Usage: *scripted}
	}
	m.usage = answer.fields()
	if summary != (bill{}) {
		iterations := []fields{summary.fields(), answer.fields()}
		iterations[0]["type"], iterations[1]["type"] = "compaction", "message"
		m.usage["iterations"] = iterations
	}
	return Usage{
		answer.InputTokens + summary.InputTokens, answer.OutputTokens + summary.OutputTokens,
		answer.CacheReadTokens + summary.CacheReadTokens, answer.CacheWriteTokens + summary.CacheWriteTokens,
	}
}
