package fixpoint_test

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
	"github.com/fixpoint/fixpoint/internal/event"
)

var (
	anyCall = rapid.Custom(func(t *rapid.T) fake.Reply {
		name := rapid.SampledFrom([]string{"pay", "pay", "serial", "guarded", "read", "panic", "hang", "cancel", "stop", "missing"}).Draw(t, "tool")
		return fake.ToolUse(name, rapid.SampledFrom([]string{`{}`, `{}`, `{}`, `{"unknown":1}`}).Draw(t, "input"))
	})
	anyReply = rapid.Custom(func(t *rapid.T) fake.Reply {
		opening := rapid.SampledFrom([]fake.Reply{{}, fake.Text(""), fake.Text("so"), fake.Thinking("hm")}).Draw(t, "opening")
		reply := fake.Blocks(append([]fake.Reply{opening}, rapid.SliceOfN(anyCall, 0, 3).Draw(t, "calls")...)...)
		cut := rapid.IntRange(-2, 5).Draw(t, "events")
		return rapid.SampledFrom([]fake.Reply{
			reply, reply, reply, reply, reply, reply, reply, reply, reply, reply,
			reply.Stop("max_tokens"), reply.Stop("refusal"), reply.Stop("end_turn"), reply.Stop("novel"), reply.Stop("model_context_window_exceeded"),
			fake.CutToolUse("pay", `{"a`), fake.Text("wait").Stop("pause_turn"), fake.Compaction("summary"),
			reply.CutAfter(cut), reply.DropAfter(cut), reply.ErrorAfter(cut, 529),
			fake.Overloaded(), fake.RateLimited(time.Millisecond), fake.Drop(), fake.SpendCap(),
		}).Draw(t, "reply")
	})
)

// TestNothingBreaksARun mixes replies, faults, cancellations, crashes and
// takeovers. The server refuses no request, no call has its effect twice or
// without approval, no stretch passes MaxTurns, and no goroutine is left.
func TestNothingBreaksARun(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		must(t, seed.Value.Set("1"))
	}
	j := openJournal(t, storePath(t))
	rapid.Check(t, func(rt *rapid.T) {
		w := world{t: rt}
		if rapid.Bool().Draw(rt, "durable") {
			l := lease(t, j)
			defer func() { must(t, l.Release(t.Context())) }()
			w.store = l.Scope(event.Scope{})
		}
		before := goleak.IgnoreCurrent()
		w.play(t)
		if err := goleak.Find(before, goleak.IgnoreAnyFunction("database/sql.(*Tx).awaitDone")); err != nil {
			rt.Fatal(err)
		}
	})
}

type world struct {
	t       *rapid.T
	store   event.Store // may be nil
	effects ledger
	cancel  atomic.Value // the current run's context.CancelFunc
	allowed atomic.Int32
	guarded ledger
}

func (w *world) tools() tools {
	acting := func(name string, act func(context.Context) error, opts ...fixpoint.ToolOption) *fixpoint.Tool {
		return fixpoint.NewTool(name, "", func(ctx context.Context, _ none) (string, error) {
			w.effects.note(ctx)
			return name, act(ctx)
		}, opts...)
	}
	return tools{
		w.effects.tool("pay"), w.effects.tool("serial", fixpoint.Serial()), w.guarded.tool("guarded", fixpoint.NeedsApproval()),
		new(ledger).tool("read", fixpoint.Idempotent()),
		acting("panic", func(context.Context) error { panic("boom") }),
		acting("stop", func(context.Context) error { return fixpoint.StopRun(nil) }),
		acting("hang", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, fixpoint.ToolTimeout(time.Millisecond)),
		acting("cancel", func(ctx context.Context) error { w.cancel.Load().(context.CancelFunc)(); return ctx.Err() }),
	}
}

func (w *world) play(tb testing.TB) {
	t := w.t
	server := fake.Start(append(rapid.SliceOfN(anyReply, 3, 15).Draw(t, "script"), done.Forever())...)
	defer server.Close()
	runner := &fixpoint.Runner{
		Client: server.Client(), Model: model, System: "Be brief.", Tools: w.tools(), Logger: slog.New(slog.DiscardHandler),
		MaxTurns: rapid.IntRange(1, 6).Draw(t, "max turns"), Threads: rapid.Bool().Draw(t, "threads"), DisableStreaming: rapid.Bool().Draw(t, "plain"),
	}
	result := &fixpoint.Result{}
	for stretch := range 5 {
		prompt := "go"
		if stretch > 0 {
			prompt = rapid.SampledFrom([]string{"", "", "go", "more"}).Draw(t, "prompt")
		}
		var opts []fixpoint.RunOption
		if w.store == nil {
			opts = append(opts, reloaded(tb, result.Conversation))
		} else {
			crashAt := rapid.SampledFrom([]int32{math.MaxInt32, math.MaxInt32, 2, 3, 4, 5, 7}).Draw(t, "crash")
			runner.Store = &crashing{Store: w.store, n: crashAt, after: rapid.Bool().Draw(t, "after")}
		}
		var err error
		result, err = w.drive(runner, prompt, append(opts, w.decide(result.Pending))...)
		if errors.Is(err, errCrash) {
			result.Pending = nil // a dead process hands nothing on
		} else if err != nil && strings.Contains(err.Error(), "400") || result.Turns > runner.MaxTurns {
			t.Fatalf("after %d turns: %v", result.Turns, err)
		}
	}
	for _, request := range server.Requests() {
		if request.Refusal != "" {
			t.Fatalf("refused: %s\n%s", request.Refusal, request.Body)
		}
	}
	if repeats := w.effects.repeats() + w.guarded.repeats(); repeats > 0 || len(w.guarded.runs) > int(w.allowed.Load()) {
		t.Fatalf("%d effects were repeated; %d guarded calls ran on %d approvals", repeats, len(w.guarded.runs), w.allowed.Load())
	}
}

func (w *world) decide(pending []fixpoint.Approval) fixpoint.RunOption {
	var decisions []fixpoint.Decision
	for _, approval := range pending {
		switch rapid.IntRange(0, 2).Draw(w.t, "decision") {
		case 0:
			w.allowed.Add(1)
			decisions = append(decisions, approval.Allow("ops"))
		case 1:
			decisions = append(decisions, approval.Deny("ops", "no"))
		}
	}
	return fixpoint.WithDecisions(decisions...)
}

func (w *world) drive(runner *fixpoint.Runner, prompt string, opts ...fixpoint.RunOption) (*fixpoint.Result, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.cancel.Store(cancel)
	untilCancel := rapid.IntRange(1, 60).Draw(w.t, "events until canceled")
	steps := runner.Start(ctx, prompt, append(opts, fixpoint.WithEvents(func(fixpoint.Event) {
		if untilCancel--; untilCancel == 0 {
			cancel()
		}
	}))...)
	if rapid.Bool().Draw(w.t, "steered") {
		for turn := range steps.Turns() {
			if !w.takeOver(turn) {
				break
			}
		}
	}
	return steps.Result()
}

// takeOver ignores errors: a refused takeover must be as harmless as one that works.
func (w *world) takeOver(turn *fixpoint.Turn) (more bool) {
	id := "none"
	if n := len(turn.Calls); n > 0 {
		id = turn.Calls[n-1].ID
	}
	actions := rapid.SampledFrom([]string{"results", "set", "fail", "cache", "discard", "say", "system", "tokens", "compact", "break"})
	for _, action := range rapid.SliceOfN(actions, 0, 3).Draw(w.t, "takeovers") {
		switch action {
		case "results":
			_, _ = turn.Results()
		case "set":
			_ = turn.SetResult(id, "")
		case "fail":
			_ = turn.SetResult(id, errors.New(""))
		case "cache":
			_ = turn.Cache(id)
		case "discard":
			_ = turn.Discard()
		case "say":
			_ = turn.Say("also")
		case "system":
			_ = turn.Change(func(s *fixpoint.Settings) { s.System += " Really." })
		case "tokens":
			_ = turn.Change(func(s *fixpoint.Settings) { s.MaxTokens = 3000 })
		case "compact":
			_ = turn.Compact("")
		case "break":
			return false
		}
	}
	return true
}
