package fixpointtest

import (
	"context"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"
)

var threadBeta = []string{"anthropic-beta", "message-threads-2026-08-12,compact-2026-01-12"}

// openThread starts a thread, and returns a request that continues it.
func openThread(t *testing.T, server *Server) string {
	t.Helper()
	id := ask(t, server, hello("thread.type", `"create"`, "system", `"Be kind"`), threadBeta...).Get("id").Raw
	return set(chat(`"More"`), "thread.type", `"continue"`, "thread.previous_message_id", id)
}

func TestThreadRules(t *testing.T) {
	server := Config{AllowRefusals: true}.NewServer(t, Text("a"), Overloaded(), Text("b").Forever())
	next := openThread(t, server)
	for _, c := range []ruleCase{
		{"system repeated", set(next, "system", "null"), "system: must be omitted"},
		{"setting changed", set(next, "output_config.effort", `"low"`), "thread_fingerprint_mismatch"},
		{"compaction", set(next, "context_management.edits", `[{"type":"compact_20260112"}]`), "thread_unsupported_request"},
		{"unknown id", set(next, "thread.previous_message_id", `"msg_0"`), "thread_not_found"},
		{"orphaned result", set(next, "messages.0.content", list(result("a"))), "messages.2.content.0: unexpected"},
		{"failed", next, "Overloaded"},
		{"retried", next, ""},
		{"twice", next, "thread_already_continued"},
	} {
		t.Run(c.name, func(t *testing.T) { expect(t, server, c.body, c.want, threadBeta...) })
	}
	if r := server.Requests()[7]; r.System != "Be kind" || len(r.Messages) != 3 || r.Messages[1].Text() != "a" {
		t.Errorf("continued as %+v", r)
	}
	next = openThread(t, server)
	server.Advance(threadLife)
	expect(t, server, next, "thread_not_found", threadBeta...)
}

func TestThreadEndsWithItsReply(t *testing.T) {
	for _, reply := range []Reply{Text("no").Stop("refusal"), CutToolUse("t", "{")} {
		server := NewServer(t, reply)
		expect(t, server, openThread(t, server), "thread_not_found", threadBeta...)
	}
}

func TestThreadInFlight(t *testing.T) {
	gate := NewGate()
	server := NewServer(t, Text("a").Stop("pause_turn"), Text("b").Hold(gate))
	next := set(openThread(t, server), "messages", "[]")
	done := hold(t.Context(), server, gate, next, threadBeta...)
	expect(t, server, next, "thread_continue_in_flight", threadBeta...)
	gate.Release()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestSDKToolRunnerUsesAThread(t *testing.T) {
	type input struct {
		Word string `json:"word"`
	}
	shout, err := toolrunner.NewBetaToolFromJSONSchema("shout", "Shout a word",
		func(_ context.Context, in input) (anthropic.BetaToolResultBlockParamContentUnion, error) {
			return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: strings.ToUpper(in.Word)}}, nil
		})
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(t, Blocks(Thinking("hm"), ToolUse("shout", input{"hey"})).Times(2), Text("done"))
	client := server.Client()
	runner := client.Beta.Messages.NewToolRunner([]anthropic.BetaTool{shout}, anthropic.BetaToolRunnerParams{
		BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model: "claude-opus-5-5", MaxTokens: 1024,
			Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Hi"))},
		},
	})
	if _, err := runner.RunToCompletion(t.Context()); err != nil {
		t.Fatal(err)
	}
	if r := server.Requests()[2]; r.Field("thread.type") != `"continue"` || r.Field("messages.#") != "1" || len(r.Messages) != 5 || r.Results()[0].Text != "HEY" {
		t.Errorf("last request %+v", r)
	}
}
