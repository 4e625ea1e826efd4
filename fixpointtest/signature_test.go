package fixpointtest

import (
	"fmt"
	"testing"
)

func TestThinkingIsBoundToItsPrefix(t *testing.T) {
	signer := NewServer(t, Func(func(r Request) Reply { return Blocks(Thinking(fmt.Sprint(len(r.Messages))), Text("a")) }).Forever())
	body := hello("system", `"Be kind"`, "tools", list(tool("t")))
	for range 3 {
		body = set(body, "messages.-1", turn("assistant", ask(t, signer, body).Get("content").Raw), "messages.-1", turn("user", `"More"`))
	}
	const (
		oldest, middle, newest = "messages.1.content.0", "messages.3.content.0", "messages.5.content.0"
		bound                  = ": Invalid `signature` in `thinking` block. The block is bound to a different conversation"
	)
	edited := set(body, "messages.2.content", `"Less"`)
	runCases(t, []ruleCase{ // on another server
		{"unchanged", body, ""},
		{"key order, form and markers", set(body, "tools.0", `{ "input_schema": {"type": "object"}, "name": "t" }`, "messages.0.content", list(marked(text("Hello"), "5m"))), ""},
		{"other parameters", set(body, "max_tokens", "9"), ""},
		{"unused deferred tool", set(body, "tools.1", set(tool("u"), "defer_loading", "true")), ""},
		{"oldest left out", without(body, oldest), ""},
		{"newest left out", without(body, newest), ""},
		{"middle left out", without(body, middle), newest + bound},
		{"system changed", set(body, "system", `"Be kind."`), oldest + bound},
		{"tool added", set(body, "tools.1", tool("u")), oldest + bound},
		{"turn edited", edited, middle + bound},
		{"recovered by removal", without(without(edited, middle), newest), ""},
		{"edited on a model without the check", set(edited, "model", `"claude-opus-5"`), ""},
		{"thinking edited", set(body, newest+".thinking", `"x"`, "model", `"claude-opus-5"`), "cannot be modified"},
		{"signature lost", set(body, newest+".signature", `""`), "Invalid `signature`"},
	})

	dropping := set(edited, "thinking", `{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`)
	for range 2 { // the second time, with thinking that was signed after the drop
		reply := ask(t, signer, dropping, "anthropic-beta", "thinking-binding-controls-2026-08-01")
		if got := reply.Get("input_transformations.#.path").Raw; got != encode([]string{middle, newest}) {
			t.Errorf("dropped %s", got)
		}
		dropping = set(dropping, "messages.-1", turn("assistant", reply.Get("content").Raw), "messages.-1", turn("user", `"More"`))
	}
}

func TestThinkingKeepsItsOrder(t *testing.T) {
	server := Config{AllowRefusals: true}.NewServer(t, Blocks(Thinking("a"), Thinking("b"), Text("c")))
	swapped := ask(t, server, hello()).Get("[content.1,content.0,content.2]").Raw
	expect(t, server, set(chat(`"Hello"`, swapped, `"More"`), "model", `"claude-opus-5"`), "cannot be modified")
}

func TestThinkingOutlivesWhatCompactionReplaced(t *testing.T) {
	server := NewServer(t, Blocks(Compaction("summary"), Thinking("a"), Text(""), Thinking("b"), Text("c")), Text("ok").Forever())
	content := without(ask(t, server, hello()).Get("content").Raw, "2") // empty text cannot go back
	whole := chat(`"Hello"`, content, `"More"`)
	expect(t, server, whole, "", "anthropic-beta", "compact-2026-01-12")
	expect(t, server, without(whole, "messages.0"), "", "anthropic-beta", "compact-2026-01-12")
}
