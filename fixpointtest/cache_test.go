package fixpointtest

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// words returns a text block of n tokens.
func words(n int) string { return text(strings.Repeat("word", n)) }

func TestCache(t *testing.T) {
	first := set(chat(list(words(100))), "system", list(marked(words(1000), "5m")), "cache_control.type", `"ephemeral"`)
	grown := func(answer, next string) string {
		return set(first, "messages.1", turn("assistant", answer), "messages.2", turn("user", next))
	}
	var calls, results []string
	for i := range 30 {
		calls, results = append(calls, call(fmt.Sprint("c", i))), append(results, result(fmt.Sprint("c", i)))
	}
	for _, c := range []struct {
		name, body string
		wait       time.Duration
		want       [3]int // input, read, written
	}{
		{"repeated", first, 4 * time.Minute, [3]int{0, 1100, 0}},
		{"lapsed", first, 5 * time.Minute, [3]int{0, 0, 1100}},
		{"grown", grown(list(words(10)), list(words(20))), 0, [3]int{0, 1100, 30}},
		{"at the edge of the lookback", grown(repeated(words(1), 18), list(words(1))), 0, [3]int{0, 1100, 19}},
		{"past the lookback", grown(repeated(words(1), 19), list(words(1))), 0, [3]int{0, 1000, 120}},
		{"runs of calls and results", grown(list(calls...), list(results...)), 0, [3]int{0, 1100, 30}},
		{"system marker alone", without(first, "cache_control"), 0, [3]int{100, 1000, 0}},
		{"no markers", without(without(first, "cache_control"), "system.0.cache_control"), 0, [3]int{1100, 0, 0}},
		{"effort changed", set(first, "output_config.effort", `"low"`), 0, [3]int{0, 1000, 100}},
		{"speed changed", set(first, "speed", `"fast"`), 0, [3]int{0, 0, 1100}},
		{"tool added", set(first, "tools", list(tool("t"))), 0, [3]int{0, 0, 1112}},
		{"model changed", set(first, "model", `"claude-opus-5"`), 0, [3]int{0, 0, 1100}},
		{"below the model's minimum", set(first, "model", haiku), 0, [3]int{1100, 0, 0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := NewServer(t, Text("ok").Forever())
			ask(t, server, first)
			server.Advance(c.wait)
			got := ask(t, server, c.body).Get("usage.[input_tokens,cache_read_input_tokens,cache_creation_input_tokens]").Raw
			if got != encode(c.want) {
				t.Errorf("input, read, written = %s, want %v", got, c.want)
			}
		})
	}
}

func TestCacheLifetimes(t *testing.T) {
	server := NewServer(t, Text("ok").Forever())
	body := chat(list(marked(words(1000), "1h"), marked(words(100), "5m")))
	if got := ask(t, server, body).Get("usage.cache_creation.[ephemeral_1h_input_tokens,ephemeral_5m_input_tokens]").Raw; got != "[1000,100]" {
		t.Errorf("writes %s", got)
	}
	for range 2 { // the first hit renews the hour
		server.Advance(50 * time.Minute)
		if got := ask(t, server, body).Get("usage.cache_read_input_tokens").Int(); got != 1000 {
			t.Errorf("read %d tokens, want 1000", got)
		}
	}
}

func TestCompactionIsBilledInIterations(t *testing.T) {
	server := NewServer(t, Blocks(Compaction("twelve bytes"), Text("okay")), Text("ok"))
	reply := ask(t, server, chat(list(words(1000))))
	if got := reply.Get("usage.[input_tokens,iterations.#.[type,input_tokens,output_tokens]]").Raw; got != `[3,[["compaction",1000,3],["message",3,1]]]` {
		t.Errorf("usage %s", got)
	}
	ask(t, server, chat(list(words(1000)), reply.Get("content").Raw, list(words(1))), "anthropic-beta", "compact-2026-01-12")
	if r := server.Requests(); r[0].Usage != (Usage{InputTokens: 1003, OutputTokens: 4}) || r[1].Usage.InputTokens != 5 {
		t.Errorf("billed %+v, then %+v", r[0].Usage, r[1].Usage)
	}
}
