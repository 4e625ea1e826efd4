package fixpoint_test

import (
	"fmt"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
)

// compacting runs to the end, and asks for a summary on the first turn.
func compacting(t *testing.T, runner *fixpoint.Runner, opts ...fixpoint.RunOption) *fixpoint.Result {
	t.Helper()
	steps := runner.Start(t.Context(), "first", opts...)
	for turn := range steps.Turns() {
		if turn.Number == 1 {
			must(t, turn.Compact("Keep the totals."))
		}
	}
	result, err := steps.Result()
	must(t, err)
	return result
}

func TestSummaryReplacesTheHistory(t *testing.T) {
	for _, threads := range []bool{false, true} {
		runner, server := script(t, tools{returning("t", "findings", nil)},
			fake.Blocks(fake.Thinking("hm"), call("t")), fake.Overloaded(), fake.Compaction("in short"), call("t"), fake.Text(`{"stars":4}`), done)
		runner.Threads, runner.MaxTurns, runner.Store = threads, 3, openStore(t, storePath(t))
		runner.Params = anthropic.BetaMessageNewParams{StopSequences: []string{"END"}}
		var answer struct {
			Stars int `json:"stars"`
		}
		result := compacting(t, runner, fixpoint.WithAnswer(&answer))
		asked := server.Requests()[2]
		contains(t, asked.Body, "findings", `"instructions":"Keep the totals."`)
		billed := 0
		for _, request := range server.Requests() {
			billed += request.Usage.OutputTokens
		}
		equal(t, "turns, output and answer", fmt.Sprint(result.Turns, result.Usage.OutputTokens, answer.Stars), fmt.Sprint(3, billed, 4))

		run(t, nil, runner, "more", fixpoint.WithRunID(result.RunID))
		contains(t, last(server).Body, "in short", "END")
		lacks(t, last(server).Body, "first", "context_management")
	}
}

func TestSummaryAfterAFinalReplyWaitsForTheNextRun(t *testing.T) {
	runner, server := script(t, nil, done, fake.Compaction("in short"), done, done)
	result := compacting(t, runner)
	equal(t, "requests", len(server.Requests()), 1)
	result = run(t, nil, runner, "second", reloaded(t, result.Conversation))
	lacks(t, server.Requests()[1].Body, "second")
	equal(t, "history", last(server).Messages[0].Content[0].Text+", "+last(server).Prompt(), "in short, second")

	messages, err := result.Conversation.Messages()
	must(t, err)
	conversation, err := fixpoint.NewConversation(messages)
	must(t, err)
	run(t, nil, runner, "third", fixpoint.WithConversation(conversation))
}

func TestSummaryWaitsForAPausedTurn(t *testing.T) {
	runner, server := script(t, tools{returning("t", "", nil)}, fake.Text("wait").Stop("pause_turn"), call("t"), fake.Compaction("in short"), done)
	compacting(t, runner)
	equal(t, "asked while paused", server.Requests()[1].Field("compaction"), "")
	lacks(t, last(server).Body, "first")
}

func TestHistoryStaysWithoutASummary(t *testing.T) {
	for _, reply := range []fake.Reply{fake.RawBlock(`{"type":"compaction","content":null}`), fake.Error(400, "compaction: not supported on this model")} {
		runner, server := script(t, tools{returning("t", "findings", nil)}, call("t"), reply, done)
		logs := captureLog(runner)
		compacting(t, runner)
		contains(t, last(server).Body, "first", "findings", "compact_20260112")
		contains(t, logs.String(), "was not compacted")
	}
}

func TestTheKindsOfCompactionDoNotMix(t *testing.T) {
	runner, _ := script(t, nil, fake.Blocks(fake.Compaction("in short"), done))
	for turn := range runner.Start(t.Context(), "go").Turns() {
		contains(t, fmt.Sprint(turn.Compact("")), "DisableCompaction")
	}
}
