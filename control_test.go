package fixpoint_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
	"github.com/fixpoint/fixpoint/mask"
)

// steer drives a run, and calls take for its first turn.
func steer(t *testing.T, runner *fixpoint.Runner, take func(*fixpoint.Turn)) *fixpoint.Result {
	t.Helper()
	steps := runner.Start(t.Context(), "go")
	for turn := range steps.Turns() {
		if turn.Number == 1 {
			take(turn)
		}
	}
	result, err := steps.Result()
	must(t, err)
	return result
}

func TestEventsTellTheWholeTurn(t *testing.T) {
	bothModes(t, func(t *testing.T, plain bool) {
		runner, _ := script(t, tools{echo("t")}, fake.Blocks(fake.Thinking("hm 😀"), fake.Text("let me see"), fake.ToolUse("t", `{"a":1}`)).Chunk(2), done)
		runner.DisableStreaming = plain
		var kinds []fixpoint.EventKind
		texts := map[fixpoint.EventKind]string{}
		run(t, nil, runner, "go", fixpoint.WithEvents(func(e fixpoint.Event) {
			kinds, texts[e.Kind] = append(kinds, e.Kind), texts[e.Kind]+e.Text
			if e.Kind == fixpoint.EventReply && e.Turn == 1 {
				message, err := e.Reply.Message()
				equal(t, "message", fmt.Sprint(len(message.Content), message.StopReason, message.Model, err), "3tool_use"+model+"<nil>")
			}
		}))
		equal(t, "kinds", fmt.Sprint(slices.Compact(kinds)), "[thinking text tool_input reply tool_start tool_end text reply]")
		equal(t, "texts", fmt.Sprint(texts), `map[reply: text:let me seedone thinking:hm 😀 tool_end:{"a":1} tool_input:{"a":1} tool_start:]`)
	})
}

func TestListenerPanicIsLogged(t *testing.T) {
	runner, _ := script(t, tools{echo("t")}, fake.Blocks(call("t"), call("t")), done)
	logs := captureLog(runner)
	run(t, nil, runner, "go", fixpoint.WithEvents(func(fixpoint.Event) { panic("display") }))
	contains(t, logs.String(), "listener panicked")
}

func TestBreakLeavesCallsPending(t *testing.T) {
	tool, runs := counted("t")
	runner, server := script(t, tools{tool}, call("t"), done.Times(2))
	steps := runner.Start(t.Context(), "go")
	var stale *fixpoint.Turn
	for stale = range steps.Turns() {
		break
	}
	for range steps.Turns() {
		t.Error("a second loop drove the run again")
	}
	result, err := steps.Result()
	if _, staleErr := stale.Results(); !errors.Is(err, fixpoint.ErrStopped) || staleErr == nil {
		t.Fatalf("run ended with %v, and a stale turn with %v", err, staleErr)
	}
	run(t, nil, runner, "never mind", reloaded(t, result.Conversation))
	contains(t, last(server).Results()[0].Text, "not run")
	equal(t, "runs", runs.Load(), 0)
	run(t, nil, runner, "", reloaded(t, result.Conversation))
	equal(t, "runs", runs.Load(), 1)
}

func TestBreakAfterTheAnswerIsSuccess(t *testing.T) {
	runner, _ := script(t, nil, done)
	steps := runner.Start(t.Context(), "go")
	for range steps.Turns() {
		break
	}
	_, err := steps.Result()
	must(t, err)
}

func TestResultsCanBeSeenAndReplaced(t *testing.T) {
	tool, runs := counted("t")
	runner, server := script(t, tools{tool}, fake.Blocks(call("t"), call("t"), call("t")), done)
	steer(t, runner, func(turn *fixpoint.Turn) {
		must(t, turn.SetResult(turn.Calls[0].ID, errors.New("skipped")))
		for range 2 {
			results, err := turn.Results()
			must(t, err)
			equal(t, "seen", results[1].Content.Text(), "t ran")
		}
		must(t, turn.SetResult(turn.Calls[1].ID, "replaced"))
		must(t, turn.Say("and hurry"))
		if turn.Discard() == nil || turn.SetResult("invented", "x") == nil {
			t.Error("a turn that ran tools was discarded, or an invented call answered")
		}
	})
	results := last(server).Results()
	equal(t, "results", results[0].Text+"|"+results[1].Text+"|"+results[2].Text, "skipped|replaced|t ran")
	equal(t, "follow-up", last(server).Prompt(), "and hurry")
	equal(t, "runs", runs.Load(), 2)
}

func TestDiscardAndSayCannotEscapeMaxTurns(t *testing.T) {
	for name, take := range map[string]func(*fixpoint.Turn) error{
		"discard": (*fixpoint.Turn).Discard,
		"say":     func(turn *fixpoint.Turn) error { return turn.Say("more") },
	} {
		runner, server := script(t, nil, done.Forever())
		steps := runner.Start(t.Context(), "go")
		for turn := range steps.Turns() {
			must(t, take(turn))
		}
		if _, err := steps.Result(); !errors.Is(err, fixpoint.ErrMaxTurns) {
			t.Errorf("%s: err = %v", name, err)
		}
		equal(t, name+": requests", len(server.Requests()), 10)
		equal(t, name+": reply kept", strings.Contains(last(server).Body, "done"), name == "say")
	}
}

func TestChangingSettingsKeepsTheTurn(t *testing.T) {
	tool, runs := counted("t")
	runner, server := script(t, tools{tool}, fake.Blocks(fake.Thinking("hm"), call("t")), done)
	steer(t, runner, func(turn *fixpoint.Turn) {
		must(t, turn.Change(func(s *fixpoint.Settings) { s.MaxTokens, s.System, s.Model = 3000, "New rules.", "claude-sonnet-5-5" }))
		if turn.Change(func(s *fixpoint.Settings) { s.Tools = append(s.Tools, tool) }) == nil {
			t.Error("a tool was added twice")
		}
	})
	request := last(server)
	equal(t, "request", fmt.Sprint(request.MaxTokens, request.System, request.Model, request.Tools), "3000New rules.claude-sonnet-5-5[t]")
	equal(t, "result", request.Results()[0].Text, "t ran")
	equal(t, "runs", runs.Load(), 1)
}

func TestMiddlewareWrapsEveryCallInOrder(t *testing.T) {
	var seen []string
	note := func(name string) fixpoint.Middleware {
		return func(next fixpoint.Handler) fixpoint.Handler {
			return func(ctx context.Context, c *fixpoint.Call) (fixpoint.Content, error) {
				seen = append(seen, name+":"+c.Tool)
				if c.Tool == "trap" {
					panic("in middleware")
				}
				c.Input = json.RawMessage(`{"by":"` + name + `"}`)
				return next(ctx, c)
			}
		}
	}
	var runs atomic.Int32
	runner, server := script(t, tools{echo("t"), orderTool(&runs)}, fake.Blocks(call("t"), call("missing"), call("trap"), fake.ToolUse("order", `{"id":1}`)), done)
	runner.Middleware, runner.MaxParallel = []fixpoint.Middleware{note("outer"), note("inner")}, 1
	run(t, nil, runner, "go")
	equal(t, "seen", fmt.Sprint(seen), "[outer:t inner:t outer:missing inner:missing outer:trap outer:order inner:order]")
	results := last(server).Results()
	equal(t, "changed input", results[0].Text, `{"by":"inner"}`)
	contains(t, results[2].Text, "in middleware")
	equal(t, "runs on input that middleware broke", runs.Load(), 0)
}

func TestApproverAllowsAndDeniesPerInput(t *testing.T) {
	var runs atomic.Int32
	tool := orderTool(&runs, fixpoint.NeedsApprovalIf(func(in order) bool { return in.ID > 1 }))
	place := func(id int) fake.Reply { return fake.ToolUse("order", map[string]int{"id": id}) }
	runner, server := script(t, tools{tool}, fake.Blocks(place(1), place(2), place(3), place(4)), done)
	runner.Approver = func(_ context.Context, a fixpoint.Approval) (fixpoint.Decision, error) {
		switch string(a.Input) {
		case `{"id":2,"unit":"kg"}`:
			return a.Allow("ops"), nil
		case `{"id":3,"unit":"kg"}`:
			return a.Deny("ops", "too much"), nil
		}
		return a.Allow("nobody"), errors.New("pager is down")
	}
	run(t, nil, runner, "go")
	equal(t, "runs", runs.Load(), 2)
	contains(t, last(server).Results()[2].Text, "denied", "too much")
	contains(t, last(server).Results()[3].Text, "pager is down")
}

func TestParkedRunGoesOnElsewhere(t *testing.T) {
	read, reads := counted("read")
	pay, pays := counted("pay")
	after, afters := counted("after", fixpoint.Serial())
	runner, server := script(t, tools{read, pay, after}, fake.Blocks(call("pay"), call("read"), call("after")), done.Times(3))
	runner.Middleware = []fixpoint.Middleware{func(next fixpoint.Handler) fixpoint.Handler {
		return func(ctx context.Context, c *fixpoint.Call) (fixpoint.Content, error) {
			c.NeedsApproval = c.Tool == "pay"
			content, _ := next(ctx, c) // swallowing the error must not unpark the call
			return content, nil
		}
	}}
	counts := func() string { return fmt.Sprint(reads.Load(), pays.Load(), afters.Load()) }
	parked := run(t, fixpoint.ErrAwaitingApproval, runner, "go")
	state, approval := reloaded(t, parked.Conversation), parked.Pending[0]

	runner.Middleware = nil // a call that once needed approval still does
	run(t, fixpoint.ErrAwaitingApproval, runner, "", state)
	forged := approval
	forged.Digest = "of another input"
	if _, err := runner.Run(t.Context(), "", state, fixpoint.WithDecisions(forged.Allow("ops"))); err == nil {
		t.Error("a decision on another input was taken")
	}
	run(t, nil, runner, "forget it", state)
	equal(t, "runs before approval", counts(), "1 0 0")

	run(t, nil, runner, "", state, fixpoint.WithDecisions(approval.Allow("ops")))
	equal(t, "runs after approval", counts(), "1 1 1")
	run(t, nil, runner, "", state, fixpoint.WithDecisions(approval.Deny("ops", "not today")))
	contains(t, last(server).Results()[0].Text, "not today")
	equal(t, "payments", pays.Load(), 1)
}

func TestApproverThatParksIsAskedOnce(t *testing.T) {
	runner, _ := script(t, tools{echo("pay", fixpoint.NeedsApproval())}, call("pay"))
	asked := 0
	runner.Approver = func(context.Context, fixpoint.Approval) (fixpoint.Decision, error) {
		asked++
		return fixpoint.Decision{}, fixpoint.ErrAwaitingApproval
	}
	steps := runner.Start(t.Context(), "go")
	for turn := range steps.Turns() {
		_, err := turn.Results()
		equal(t, "parked", errors.Is(err, fixpoint.ErrAwaitingApproval), true)
	}
	result, _ := steps.Result()
	equal(t, "asked and pending", fmt.Sprint(asked, len(result.Pending)), "1 1")
}

var placeholder = regexp.MustCompile(`\[MASKED_[^\]]+\]`)

func TestMaskingHidesValuesAndRestoresThemOnRequest(t *testing.T) {
	var got atomic.Value
	write := fixpoint.NewTool("write", "", func(_ context.Context, in struct{ Text string }) (string, error) {
		got.Store(in.Text)
		return "", errors.New("cannot write " + in.Text)
	}, fixpoint.Unmasked())
	var hidden string
	reuse := fake.Func(func(r fake.Request) fake.Reply {
		hidden = placeholder.FindString(r.Body)
		return fake.ToolUse("write", map[string]string{"Text": hidden})
	})
	runner, server := script(t, tools{returning("read", "key "+secret, nil), write}, call("read"), reuse, done, reuse, done, reuse, done)
	runner.Mask = mask.Secrets()
	logs := captureLog(runner)
	result := run(t, nil, runner, "go", fixpoint.WithEvents(func(e fixpoint.Event) { lacks(t, fmt.Sprintf("%s %s %v", e.Text, e.Input, e.Err), secret) }))
	equal(t, "restored input", got.Swap(""), any(secret))
	equal(t, "error", last(server).Results()[0].Text, "cannot write "+hidden)

	run(t, nil, runner, "again", fixpoint.WithConversation(result.Conversation))
	equal(t, "input when continued", got.Swap(""), any(secret))
	run(t, nil, runner, "again", reloaded(t, result.Conversation))
	equal(t, "input after a restart", got.Load(), any(""))
	contains(t, last(server).Results()[0].Text, "not run")
	lacks(t, last(server).Body+logs.String(), secret)
}

func TestSecretIsMaskedBeforeItIsCut(t *testing.T) {
	runner, server := script(t, tools{returning("read", secret, nil)}, call("read"), done)
	runner.Mask, runner.MaxResultBytes = mask.Secrets(), 20
	run(t, nil, runner, "go")
	lacks(t, last(server).Body, secret[:20])
}

func TestSDKDocumentIsMaskedCutAndLosesItsMarker(t *testing.T) {
	document := anthropic.NewDocumentBlock(anthropic.PlainTextSourceParam{Data: secret + strings.Repeat(" more", 100)})
	document.OfDocument.CacheControl = anthropic.NewCacheControlEphemeralParam()
	runner, server := script(t, tools{returning("read", document, nil)}, call("read").Times(6), done)
	runner.Mask, runner.MaxResultBytes = mask.Secrets(), 200
	run(t, nil, runner, "go")
	contains(t, last(server).Results()[0].JSON, `"document"`, "MASKED", "truncated")
	lacks(t, last(server).Body, secret)
	equal(t, "markers", strings.Count(last(server).Body, "cache_control"), 4)
}
