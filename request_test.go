package fixpoint_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
	"github.com/fixpoint/fixpoint/store"
)

func TestEveryParameterIsReachable(t *testing.T) {
	runner, server := script(t, tools{echo("t")}, done)
	runner.System = "First."
	runner.Params = anthropic.BetaMessageNewParams{
		System:       []anthropic.BetaTextBlockParam{{Text: "Second."}},
		Messages:     []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Earlier."))},
		MaxTokens:    5000,
		Thinking:     anthropic.BetaThinkingConfigParamUnion{OfAdaptive: &anthropic.BetaThinkingConfigAdaptiveParam{}},
		OutputConfig: anthropic.BetaOutputConfigParam{Effort: "low"},
		ToolChoice:   anthropic.BetaToolChoiceUnionParam{OfNone: &anthropic.BetaToolChoiceNoneParam{}},
		Tools:        webSearch,
		Metadata:     anthropic.BetaMetadataParam{UserID: anthropic.String("u1")},
		Betas:        []string{"context-management-2025-06-27"},
		WorkspaceID:  anthropic.String("w1"),
	}
	run(t, nil, runner, "go", fixpoint.WithAttachments(fixpoint.Image(blankPNG(1, 1))))
	request := last(server)
	for path, want := range map[string]string{
		"max_tokens": "5000", "thinking.type": `"adaptive"`, "output_config.effort": `"low"`, "tool_choice.type": `"none"`,
		"metadata.user_id": `"u1"`, "messages.0.content.0.text": `"Earlier."`, "messages.1.content.0.type": `"image"`,
	} {
		equal(t, path, request.Field(path), want)
	}
	contains(t, request.System, "First.", "Second.")
	equal(t, "tools", fmt.Sprint(request.Tools), "[t web_search]")
	contains(t, fmt.Sprint(request.Betas), "context-management-2025-06-27", "compact-2026-01-12")
	equal(t, "workspace", request.Header.Get("anthropic-workspace-id"), "w1")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*fixpoint.Runner){
		"Runner.Client":    func(r *fixpoint.Runner) { r.Client = anthropic.Client{} },
		"Runner.Model":     func(r *fixpoint.Runner) { r.Model = "" },
		"Runner.MaxTurns":  func(r *fixpoint.Runner) { r.MaxTurns = -1 },
		"MaxTokensCeiling": func(r *fixpoint.Runner) { r.MaxTokens, r.MaxTokensCeiling = 2, 1 },
		"Middleware[0]":    func(r *fixpoint.Runner) { r.Middleware = []fixpoint.Middleware{nil} },
		"Runner.Store":     func(r *fixpoint.Runner) { r.Store = (*store.Store)(nil) },
		"Runner.Prices":    func(r *fixpoint.Runner) { r.Prices = map[string]fixpoint.Price{model: {Output: math.NaN()}} },
		"prompt is empty":  func(*fixpoint.Runner) {},
	} {
		runner, _ := script(t, nil)
		spoil(runner)
		result, err := runner.Run(t.Context(), " ")
		contains(t, fmt.Sprint(err), want)
		equal(t, "has a conversation", result.Conversation != nil, true)
	}
}

func TestNilOptionsChangeNothing(t *testing.T) {
	runner, _ := script(t, tools{echo("t", nil)}, call("t"), done)
	equal(t, "text", run(t, nil, runner, "go", nil, fixpoint.WithConversation(nil), fixpoint.WithEvents(nil)).Text(), "done")
}

func TestCompactionIsOnWhereTheModelHasIt(t *testing.T) {
	for id, want := range map[string]bool{
		model: true, "claude-sonnet-4-6": true, "claude-sonnet-5": true, "us.anthropic.claude-opus-4-7-v1:0": true, "claude-haiku-4-5-20251001": true,
		"claude-opus-4-5-20251101": false, "claude-3-7-sonnet-latest": false, "claude-sonnet-4-20250514": false, "llama-3-70": false,
	} {
		runner, server := scriptWith(t, fake.Config{Lenient: true}, nil, done)
		runner.Model = id
		run(t, nil, runner, "go")
		equal(t, id, last(server).Field("context_management") != "", want)
	}
}

func TestRefusedFeatureIsDroppedWithOneLogLine(t *testing.T) {
	for _, feature := range []string{"context_management", "compact-2026-01-12", "cache_control", "strict", "thread"} {
		t.Run(feature, func(t *testing.T) {
			strict := fixpoint.NewTool("t", "", func(context.Context, none) (string, error) { return "", nil }, fixpoint.Strict())
			runner, server := scriptWith(t, fake.Config{Unsupported: []string{feature}}, tools{strict}, fake.Blocks(fake.Thinking("hm"), call("t")), done)
			runner.System, runner.Threads, runner.MaxRetries = "Be brief.", feature == "thread", -1
			logs := captureLog(runner)
			run(t, nil, runner, "go")
			equal(t, "log lines", strings.Count(logs.String(), "refused an optional feature"), 1)
			lacks(t, last(server).Body, `"`+feature+`"`)
		})
	}
}

func TestRefusalIsRememberedForTheClient(t *testing.T) {
	runner, server := scriptWith(t, fake.Config{Unsupported: []string{"context_management"}}, nil, done.Times(2))
	run(t, nil, runner, "go")
	another := *runner
	run(t, nil, &another, "go")
	equal(t, "requests", len(server.Requests()), 3)
}

func TestRefusalThatNamesNoFieldDropsThemAll(t *testing.T) {
	runner, server := script(t, nil, fake.Error(400, "Extra inputs are not permitted"), done)
	run(t, nil, runner, "go")
	lacks(t, last(server).Body, "cache_control", "context_management")
}

func TestRefusalsInOtherWords(t *testing.T) {
	for _, c := range []struct {
		status        int
		body, dropped string
	}{
		{400, `{"error":{"message":"strict is not supported here"}}`, `"strict"`},
		{400, `{"error":{"message":"Unrecognized request argument supplied: stream"}}`, `"stream"`},
		{400, `{"error":{"message":"Not available.","param":"context_management"}}`, "context_management"},
		{400, `{"error":"betas are not supported"}`, "context_management"},
		{400, `Cache-Control is not allowed`, `,"cache_control":{"type":"ephemeral"},`},
		{400, `{"message":"Unsupported parameter"}`, "cache_control"},
		{422, `{"detail":[{"loc":["body","contextManagement"]}]}`, "context_management"},
		{501, `no streaming`, `"stream"`},
	} {
		runner, server := script(t, tools{orderTool(nil, fixpoint.Strict())}, fake.Raw(c.status, "application/json", c.body), done)
		runner.MaxRetries = -1
		run(t, nil, runner, "go")
		contains(t, server.Requests()[0].Body, c.dropped)
		lacks(t, last(server).Body, c.dropped)
	}
}

func TestOtherRefusalsDropNothing(t *testing.T) {
	runner, server := script(t, tools{orderTool(nil, fixpoint.Strict())}, fake.Error(400, "upstream access is restricted").Forever())
	_, err := runner.Run(t.Context(), "go")
	contains(t, fmt.Sprint(err), "restricted")
	equal(t, "requests", len(server.Requests()), 1)
}

func TestLongRunReadsFromTheCache(t *testing.T) {
	runner, server := script(t, tools{returning("t", strings.Repeat("data ", 400), nil)}, call("t").Times(49), done.Times(2))
	runner.System, runner.MaxTurns = strings.Repeat("Be careful. ", 400), 50
	usage := run(t, nil, runner, "go").Usage
	share := float64(usage.CacheReadInputTokens) / float64(usage.Total()-usage.OutputTokens)
	if share < 0.9 || server.Requests()[1].Usage.CacheReadTokens == 0 {
		t.Errorf("%.0f%% of input was read from the cache", 100*share)
	}
	if run(t, nil, runner, "another run").Usage.CacheReadInputTokens == 0 {
		t.Error("another run did not read the system prompt from the cache")
	}
}

func TestMarkersNeverPassFourAndAreNotStored(t *testing.T) {
	runner, server := script(t, tools{echo("t")}, call("t").Times(6), done)
	runner.Params.System = []anthropic.BetaTextBlockParam{{Text: "Mine.", CacheControl: anthropic.NewBetaCacheControlEphemeralParam()}}
	steps := runner.Start(t.Context(), "go")
	for turn := range steps.Turns() {
		for _, c := range turn.Calls {
			must(t, turn.Cache(c.ID))
		}
	}
	result, err := steps.Result()
	must(t, err)
	equal(t, "markers", strings.Count(last(server).Body, "cache_control"), 4)
	contains(t, last(server).Results()[0].JSON, "cache_control")
	messages, err := result.Conversation.Messages()
	must(t, err)
	encoded, _ := json.Marshal(messages)
	equal(t, "messages", len(messages), 14)
	lacks(t, string(encoded), "cache_control")
}

func TestSystemAndToolsStayAsTheThinkingSawThem(t *testing.T) {
	runner, server := script(t, tools{echo("t")}, fake.Blocks(fake.Thinking("hm"), done).Times(3))
	runner.System = "Today is Monday."
	first := run(t, nil, runner, "go")

	runner.System = "Today is Tuesday."
	second := run(t, nil, runner, "more", reloaded(t, first.Conversation))
	equal(t, "system", last(server).System, "Today is Monday.")
	contains(t, last(server).Body, `"thinking"`)

	runner.Tools = append(runner.Tools, echo("added"))
	run(t, nil, runner, "more", reloaded(t, second.Conversation))
	equal(t, "tools", fmt.Sprint(last(server).Tools), "[t added]")
	lacks(t, last(server).Body, `"thinking"`)
}

func TestThinkingFromAnotherConversationIsDropped(t *testing.T) {
	runner, server := scriptWith(t, fake.Config{AllowRefusals: true}, nil, fake.Blocks(fake.Thinking("hm"), done), done)
	messages, err := run(t, nil, runner, "go").Conversation.Messages()
	must(t, err)
	conversation, err := fixpoint.NewConversation(messages)
	must(t, err)
	runner.System = "Something new."
	run(t, nil, runner, "more", fixpoint.WithConversation(conversation))
	contains(t, server.Requests()[1].Refusal, "bound to a different conversation")
}

func TestImportedHistoryIsMended(t *testing.T) {
	use := func(id string) anthropic.MessageParam {
		return anthropic.NewAssistantMessage(anthropic.NewTextBlock(""), anthropic.NewToolUseBlock(id, none{}, "t"))
	}
	result := func(id, text string) anthropic.MessageParam {
		return anthropic.NewUserMessage(anthropic.NewToolResultBlock(id, text, false))
	}
	conversation, err := fixpoint.NewConversation([]anthropic.MessageParam{
		result("trimmed", "orphan"), anthropic.NewUserMessage(anthropic.NewTextBlock("start")),
		use("a"), result("a", "first"), result("a", "second"),
		use("b"),
		use("a"), anthropic.NewUserMessage(anthropic.NewTextBlock("before"), anthropic.NewToolResultBlock("a", "", true)),
		use("open"),
	})
	must(t, err)
	tool, runs := counted("t", fixpoint.Idempotent())
	runner, server := script(t, tools{tool}, done)
	run(t, nil, runner, "", fixpoint.WithConversation(conversation))
	contains(t, last(server).Body, "first", "before")
	lacks(t, last(server).Body, "orphan", "second")
	contains(t, last(server).Results()[0].Text, "unknown")
	equal(t, "runs", runs.Load(), 0)
}

func TestDamagedConversationIsRefused(t *testing.T) {
	for _, data := range []string{`{}`, `[]`, `{"version":2}`, `{"version":1,"open":{"calls":[{"id":"a"}]}}`} {
		if json.Unmarshal([]byte(data), new(fixpoint.Conversation)) == nil {
			t.Errorf("%s was accepted", data)
		}
	}
}

func TestOneRunnerAndConversationServeManyRuns(t *testing.T) {
	runner, _ := script(t, tools{echo("t")}, fake.Func(func(r fake.Request) fake.Reply {
		if results := r.Results(); len(results) > 0 {
			return fake.Text(results[0].Text)
		}
		return fake.ToolUse("t", map[string]string{"p": r.Prompt()})
	}).Forever())
	start := fixpoint.WithConversation(run(t, nil, runner, "start").Conversation)
	var runs sync.WaitGroup
	for i := range 20 {
		runs.Go(func() {
			result, err := runner.Run(t.Context(), fmt.Sprint(i), start)
			equal(t, "err", err, nil)
			equal(t, "text", result.Text(), fmt.Sprintf(`{"p":"%d"}`, i))
		})
	}
	runs.Wait()
}

func TestThreadsSendOnlyWhatIsNew(t *testing.T) {
	lost := fake.Error(404, "gone").Code("thread_not_found")
	runner, server := script(t, tools{echo("t")}, call("t").Times(2), lost, call("t"), done.CutAfter(2), call("t"), lost, call("t"), done)
	runner.Threads, runner.System = true, "Be brief."
	run(t, nil, runner, "go")
	var kinds []string
	for _, request := range server.Requests() {
		kinds = append(kinds, request.Field("thread.type"))
	}
	equal(t, "threads", strings.Join(kinds, " "), `"create" "continue" "continue" "create" "continue" "create" "continue"  `)
	continued := server.Requests()[2]
	equal(t, "second new message", continued.Field("messages.1"), "")
	equal(t, "whole conversation", len(continued.Messages), 5)
}

func TestBudgets(t *testing.T) {
	turn := call("t").Usage(fake.Usage{InputTokens: 1_000_000, OutputTokens: 100_000}) // $6
	for name, budget := range map[string]fixpoint.Budget{"dollars": {USD: 12}, "tokens": {Tokens: 2_000_000}} {
		runner, server := script(t, tools{echo("t")}, turn.Forever())
		result := run(t, fixpoint.ErrBudget, runner, "go", fixpoint.WithBudget(budget))
		equal(t, name+": requests", len(server.Requests()), 2)
		equal(t, name+": cost", math.Round(*result.CostUSD), 12)
	}
	runner, _ := script(t, nil, done.StallAfter(1))
	run(t, fixpoint.ErrBudget, runner, "go", fixpoint.WithBudget(fixpoint.Budget{Time: 50 * time.Millisecond}))
}

func TestModelWithoutAPrice(t *testing.T) {
	runner, _ := scriptWith(t, fake.Config{Lenient: true}, nil, done.Usage(fake.Usage{InputTokens: 1_000_000}).Times(2))
	runner.Model = "local"
	equal(t, "cost", run(t, nil, runner, "go").CostUSD, nil)
	dollars := fixpoint.WithBudget(fixpoint.Budget{USD: 5})
	_, err := runner.Run(t.Context(), "go", dollars)
	contains(t, fmt.Sprint(err), `"local"`, "Runner.Prices")
	runner.Prices = map[string]fixpoint.Price{"local": {Input: 2}}
	equal(t, "cost", *run(t, nil, runner, "go", dollars).CostUSD, 2)
}

type rating struct {
	Stars int `json:"stars" jsonschema:"minimum=1,maximum=5"`
}

func TestTypedAnswer(t *testing.T) {
	var answer rating
	runner, server := script(t, nil, fake.Text(`{"stars":9}`), fake.Text("Here:\n```json\n{\"stars\":4}\n```"), fake.Text("no").Times(3))
	run(t, nil, runner, "rate", fixpoint.WithAnswer(&answer))
	equal(t, "answer", answer.Stars, 4)
	equal(t, "format", last(server).Field("output_config.format.type"), `"json_schema"`)
	equal(t, "tool_choice", last(server).Field("tool_choice"), "")
	contains(t, last(server).Prompt(), "/stars")

	run(t, fixpoint.ErrInvalidAnswer, runner, "rate", fixpoint.WithAnswer(&answer))
	equal(t, "answer after a failure", answer.Stars, 4)
}

func TestTypedAnswerWithoutConstrainedOutput(t *testing.T) {
	runner, server := scriptWith(t, fake.Config{Unsupported: []string{"output_config"}}, nil, fake.Text(`{"stars":2}`).Times(2))
	var refused rating
	run(t, nil, runner, "rate", fixpoint.WithAnswer(&refused))
	contains(t, last(server).Prompt(), `"stars"`)
	var inexpressible map[string]int
	run(t, nil, runner, "rate", fixpoint.WithAnswer(&inexpressible))
	equal(t, "stars", refused.Stars+inexpressible["stars"], 4)
}
