package fixpoint_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/fixpoint/fixpoint"
	"github.com/fixpoint/fixpoint/fixpointtest"
	"github.com/fixpoint/fixpoint/mask"
	"github.com/fixpoint/fixpoint/store"
)

// These examples talk to a scripted model. With a real one, the client is anthropic.NewClient().

var ctx = context.Background()

// scripted returns a runner whose model gives the replies, and from then on
// repeats what the tools last told it.
func scripted(tools []*fixpoint.Tool, replies ...fixpointtest.Reply) (runner *fixpoint.Runner, stop func()) {
	repeat := fixpointtest.Func(func(r fixpointtest.Request) fixpointtest.Reply {
		var texts []string
		for _, result := range r.Results() {
			texts = append(texts, result.Text)
		}
		return fixpointtest.Text(strings.Join(texts, "\n"))
	})
	server := fixpointtest.Start(append(replies, repeat.Forever())...)
	return &fixpoint.Runner{Client: server.Client(), Model: "claude-opus-5-5", Tools: tools, Logger: slog.New(slog.DiscardHandler)}, server.Close
}

type Place struct {
	Location string `json:"location" jsonschema_description:"City and state, such as San Francisco, CA"`
	Unit     string `json:"unit,omitempty" jsonschema:"enum=celsius,enum=fahrenheit,default=fahrenheit"`
}

var weather = fixpoint.NewTool("get_weather", "Get the current weather",
	func(ctx context.Context, in Place) (string, error) {
		return "68 " + in.Unit + " in " + in.Location, nil
	})

var askWeather = fixpointtest.ToolUse("get_weather", `{"location": "Paris"}`)

type Payment struct {
	Cents int64 `json:"cents" jsonschema:"minimum=1"`
}

func pay(ctx context.Context, in Payment) (string, error) {
	return fmt.Sprintf("paid %d cents", in.Cents), nil
}

func Example() {
	server := fixpointtest.Start(askWeather, fixpointtest.Text("It is 68°F in Paris."))
	defer server.Close()
	client := server.Client()

	runner := &fixpoint.Runner{Client: client, Model: "claude-opus-5-5", Tools: []*fixpoint.Tool{weather}}
	result, err := runner.Run(ctx, "What's the weather in Paris?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
	// Output: It is 68°F in Paris.
}

func ExampleRunner_params() {
	runner, stop := scripted(nil, fixpointtest.Text("Bonjour."))
	defer stop()

	runner.System = "Answer in French."
	runner.Threads = true
	runner.Params = anthropic.BetaMessageNewParams{
		OutputConfig: anthropic.BetaOutputConfigParam{Effort: "low"},
		Tools:        []anthropic.BetaToolUnionParam{{OfWebSearchTool20250305: &anthropic.BetaWebSearchTool20250305Param{}}},
	}
	result, err := runner.Run(ctx, "Hello")
	fmt.Println(result.Text(), err)
	// Output: Bonjour. <nil>
}

func ExampleRunner_logger() {
	runner, stop := scripted([]*fixpoint.Tool{weather}, fixpointtest.ToolUse("get_weather", `{}`))
	defer stop()

	steady := func(_ []string, a slog.Attr) slog.Attr {
		if slices.Contains([]string{"msg", "tool", "error_type", "outcome", "turns", "error_rate"}, a.Key) {
			return a
		}
		return slog.Attr{}
	}
	runner.Logger = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: steady}))
	if _, err := runner.Run(ctx, "What's the weather?"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// msg="tool call failed" tool=get_weather error_type=invalid_input
	// msg="run ended" outcome=finished turns=2 error_rate=1
}

func ExampleTool_Call() {
	_, err := weather.Call(ctx, json.RawMessage(`{"unit": "kelvin"}`))
	fmt.Println(err)
	// Output:
	// The input is invalid, so the tool was not run. Correct it and call again.
	// at /: missing property 'location'
	// at /unit: value must be one of 'celsius', 'fahrenheit'
}

func ExampleNewRawTool() {
	schema := json.RawMessage(`{"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}`)
	lookup := fixpoint.NewRawTool("lookup", "Find an order", schema,
		func(ctx context.Context, input json.RawMessage) (string, error) {
			return "looked up " + string(input), nil
		})

	runner, stop := scripted([]*fixpoint.Tool{lookup}, fixpointtest.ToolUse("lookup", `{"id": 9007199254740993}`))
	defer stop()
	result, _ := runner.Run(ctx, "Where is my order?")
	fmt.Println(result.Text())
	// Output: looked up {"id":9007199254740993}
}

func ExampleFromSDK() {
	old, err := toolrunner.NewBetaToolFromJSONSchema("get_weather", "Get the current weather",
		func(ctx context.Context, in Place) (anthropic.BetaToolResultBlockParamContentUnion, error) {
			return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: "sunny"}}, nil
		})
	if err != nil {
		log.Fatal(err)
	}
	runner, stop := scripted(nil, askWeather)
	defer stop()

	runner.Tools = []*fixpoint.Tool{fixpoint.FromSDK(old, fixpoint.Idempotent()), fixpoint.NewTool("pay", "Pay", pay)}
	result, _ := runner.Run(ctx, "What's the weather in Paris?")
	fmt.Println(result.Text())
	// Output: sunny
}

func ExampleContent() {
	chart := fixpoint.NewTool("chart", "Draw this week's sales",
		func(context.Context, struct{}) (fixpoint.Content, error) {
			return fixpoint.Content{fixpoint.Text("Sales by day"), fixpoint.Image(blankPNG(640, 480))}, nil
		})

	runner, stop := scripted([]*fixpoint.Tool{chart}, fixpointtest.ToolUse("chart", nil))
	defer stop()
	result, _ := runner.Run(ctx, "Compare with the plan.", fixpoint.WithAttachments(fixpoint.Document([]byte("Plan: 100 a day"))))
	fmt.Println(result.Text())
	// Output: Sales by day
}

func ExampleStrict() {
	// The API cannot enforce the minimum, so the runner does.
	tool := fixpoint.NewTool("pay", "Pay an invoice", pay, fixpoint.Strict(), fixpoint.Serial())

	runner, stop := scripted([]*fixpoint.Tool{tool}, fixpointtest.ToolUse("pay", `{"cents": 0}`))
	defer stop()
	result, _ := runner.Run(ctx, "Pay nothing.")
	fmt.Println(result.Text())
	// Output:
	// The input is invalid, so the tool was not run. Correct it and call again.
	// at /cents: minimum: got 0, want 1
}

func ExampleToolError() {
	tool := fixpoint.NewTool("orders", "List orders", func(context.Context, struct{}) (string, error) {
		err := errors.New("dial tcp: connection refused")
		return "", &fixpoint.ToolError{Message: "Orders are unavailable; try later.", Type: "unavailable", Err: err}
	})

	runner, stop := scripted([]*fixpoint.Tool{tool}, fixpointtest.ToolUse("orders", nil))
	defer stop()
	result, _ := runner.Run(ctx, "List my orders.")
	fmt.Println(result.Text())
	// Output: Orders are unavailable; try later.
}

func ExampleStopRun() {
	errFrozen := errors.New("the account is frozen")
	tool := fixpoint.NewTool("pay", "Pay an invoice", func(context.Context, Payment) (string, error) {
		return "", fixpoint.StopRun(errFrozen)
	})

	runner, stop := scripted([]*fixpoint.Tool{tool}, fixpointtest.ToolUse("pay", `{"cents": 5}`))
	defer stop()
	_, err := runner.Run(ctx, "Pay it.")
	fmt.Println(errors.Is(err, errFrozen), err)
	// Output: true run stopped by the tool pay: the account is frozen
}

func ExampleRunner_AsTool() {
	forecaster, stopForecaster := scripted([]*fixpoint.Tool{weather}, askWeather)
	defer stopForecaster()
	planner, stop := scripted(nil, fixpointtest.ToolUse("forecaster", `{"task": "Weather in Paris?"}`))
	defer stop()

	planner.Tools = []*fixpoint.Tool{forecaster.AsTool("forecaster", "Answers questions about the weather")}
	result, _ := planner.Run(ctx, "Plan my day.", fixpoint.WithBudget(fixpoint.Budget{USD: 1}))
	fmt.Println(result.Text())
	// Output: 68 fahrenheit in Paris
}

func ExampleMiddleware() {
	runner, stop := scripted([]*fixpoint.Tool{weather}, askWeather)
	defer stop()

	audit := func(next fixpoint.Handler) fixpoint.Handler {
		return func(ctx context.Context, call *fixpoint.Call) (fixpoint.Content, error) {
			content, err := next(ctx, call)
			fmt.Printf("%s %s: %s\n", call.Tool, call.Input, content.Text())
			return content, err
		}
	}
	runner.Middleware = []fixpoint.Middleware{audit}
	if _, err := runner.Run(ctx, "What's the weather in Paris?"); err != nil {
		log.Fatal(err)
	}
	// Output: get_weather {"location":"Paris"}: 68 fahrenheit in Paris
}

func ExampleApprover() {
	runner, stop := scripted(nil, fixpointtest.Blocks(fixpointtest.ToolUse("pay", `{"cents": 500}`), fixpointtest.ToolUse("pay", `{"cents": 90000}`)))
	defer stop()

	large := func(in Payment) bool { return in.Cents > 10_000 }
	runner.Tools = []*fixpoint.Tool{fixpoint.NewTool("pay", "Pay an invoice", pay, fixpoint.NeedsApprovalIf(large))}
	runner.Approver = func(ctx context.Context, a fixpoint.Approval) (fixpoint.Decision, error) {
		return a.Deny("finance", "over the limit"), nil
	}
	result, _ := runner.Run(ctx, "Pay both invoices.")
	fmt.Println(result.Text())
	// Output:
	// paid 500 cents
	// The call was denied, so the tool was not run. Reason: over the limit
}

func ExampleWithDecisions() {
	tool := fixpoint.NewTool("pay", "Pay an invoice", pay, fixpoint.NeedsApproval())
	runner, stop := scripted([]*fixpoint.Tool{tool}, fixpointtest.ToolUse("pay", `{"cents": 500}`))
	defer stop()

	parked, err := runner.Run(ctx, "Pay the invoice.")
	if !errors.Is(err, fixpoint.ErrAwaitingApproval) {
		log.Fatal(err)
	}
	saved, _ := json.Marshal(parked.Conversation)
	decision := parked.Pending[0].Allow("finance")

	// Later, in any process:
	var conversation fixpoint.Conversation
	if err := json.Unmarshal(saved, &conversation); err != nil {
		log.Fatal(err)
	}
	result, err := runner.Run(ctx, "", fixpoint.WithConversation(&conversation), fixpoint.WithDecisions(decision))
	fmt.Println(result.Text(), err)
	// Output: paid 500 cents <nil>
}

func ExampleRunner_mask() {
	tool := fixpoint.NewTool("contact", "Find a contact", func(context.Context, struct{}) (string, error) {
		return "Write to billing@fixpoint-shop.net", nil
	})
	runner, stop := scripted([]*fixpoint.Tool{tool}, fixpointtest.ToolUse("contact", nil))
	defer stop()

	masker, err := mask.New(mask.Options{Secrets: true, PII: true})
	if err != nil {
		log.Fatal(err)
	}
	runner.Mask = masker
	result, _ := runner.Run(ctx, "Who handles billing?")
	fmt.Println(strings.Contains(result.Text(), "billing@"))
	// Output: false
}

func ExampleWithEvents() {
	runner, stop := scripted([]*fixpoint.Tool{weather}, fixpointtest.Text("Let me").CutAfter(3), askWeather)
	defer stop()

	_, err := runner.Run(ctx, "What's the weather in Paris?", fixpoint.WithEvents(func(e fixpoint.Event) {
		switch e.Kind {
		case fixpoint.EventText:
			fmt.Print(e.Text)
		case fixpoint.EventRetry:
			fmt.Println(" [discard that, retrying]")
		case fixpoint.EventToolStart:
			fmt.Println("calling", e.Tool)
		}
	}))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// Let me [discard that, retrying]
	// calling get_weather
	// 68 fahrenheit in Paris
}

func ExampleRun_Turns() {
	runner, stop := scripted([]*fixpoint.Tool{weather}, askWeather)
	defer stop()

	run := runner.Start(ctx, "What's the weather in Paris?")
	for turn := range run.Turns() {
		results, err := turn.Results()
		if err != nil {
			break
		}
		for _, r := range results {
			if err := turn.SetResult(r.CallID, r.Content.Text()+" (measured at noon)"); err != nil {
				log.Fatal(err)
			}
		}
	}
	result, err := run.Result()
	fmt.Println(result.Text(), err)
	// Output: 68 fahrenheit in Paris (measured at noon) <nil>
}

func ExampleTurn_Discard() {
	runner, stop := scripted(nil, fixpointtest.Text("I am not sure."), fixpointtest.Text("42"))
	defer stop()

	run := runner.Start(ctx, "What is the answer?")
	for turn := range run.Turns() {
		if strings.Contains(turn.Text(), "not sure") {
			stronger := func(s *fixpoint.Settings) { s.Model = "claude-fable-5-2" }
			if err := errors.Join(turn.Discard(), turn.Change(stronger), turn.Say("Give a number.")); err != nil {
				log.Fatal(err)
			}
		}
	}
	result, _ := run.Result()
	fmt.Println(result.Text(), "after", result.Turns, "turns")
	// Output: 42 after 2 turns
}

func ExampleTurn_Compact() {
	long := fixpointtest.ToolUse("get_weather", `{"location":"Paris"}`).Usage(fixpointtest.Usage{InputTokens: 120_000})
	runner, stop := scripted([]*fixpoint.Tool{weather}, long, fixpointtest.Compaction("It is 68 in Paris."), fixpointtest.Text("Mild."))
	defer stop()

	run := runner.Start(ctx, "What's the weather in Paris?")
	for turn := range run.Turns() {
		if turn.Usage.Total() > 100_000 {
			if err := turn.Compact("Keep every temperature."); err != nil {
				log.Fatal(err)
			}
		}
	}
	result, err := run.Result()
	if err != nil {
		log.Fatal(err)
	}
	messages, err := result.Conversation.Messages()
	fmt.Println(len(messages), "messages: the summary, and", result.Text(), err)
	// Output: 2 messages: the summary, and Mild. <nil>
}

func ExampleNewConversation() {
	runner, stop := scripted(nil, fixpointtest.Text("Lyon."))
	defer stop()
	messages := []anthropic.MessageParam{
		anthropic.NewUserMessage(anthropic.NewTextBlock("Name a French city.")),
		anthropic.NewAssistantMessage(anthropic.NewTextBlock("Paris.")),
	}

	conversation, err := fixpoint.NewConversation(messages)
	if err != nil {
		log.Fatal(err)
	}
	result, err := runner.Run(ctx, "Another.", fixpoint.WithConversation(conversation))
	fmt.Println(result.Text(), err)
	// Output: Lyon. <nil>
}

func ExampleWithAnswer() {
	runner, stop := scripted(nil, fixpointtest.Text(`{"stars": 4, "summary": "Good, but slow"}`))
	defer stop()

	var review struct {
		Stars   int    `json:"stars" jsonschema:"minimum=1,maximum=5"`
		Summary string `json:"summary"`
	}
	_, err := runner.Run(ctx, "Rate this restaurant.", fixpoint.WithAnswer(&review))
	fmt.Println(review.Stars, review.Summary, err)
	// Output: 4 Good, but slow <nil>
}

func ExampleWithBudget() {
	runner, stop := scripted([]*fixpoint.Tool{weather}, askWeather.Usage(fixpointtest.Usage{InputTokens: 10_000}).Times(9))
	defer stop()

	runner.Prices = map[string]fixpoint.Price{"claude-opus-5-5": {Input: 5, Output: 25}}
	_, err := runner.Run(ctx, "Keep checking.", fixpoint.WithBudget(fixpoint.Budget{USD: 0.10}))
	fmt.Println(err)
	// Output: budget spent: $0.1000 of $0.1000
}

func ExampleWithRunID() {
	dir, _ := os.MkdirTemp("", "fixpoint")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "runs.db")
	tool := fixpoint.NewTool("pay", "Pay an invoice", func(ctx context.Context, in Payment) (string, error) {
		fmt.Println("paying, with a key of", len(fixpoint.IdempotencyKey(ctx)), "characters")
		return pay(ctx, in)
	}, fixpoint.Idempotent())
	runner, stop := scripted([]*fixpoint.Tool{tool}, fixpointtest.ToolUse("pay", `{"cents": 500}`))
	defer stop()

	journal, err := store.Open(ctx, path)
	if err != nil {
		log.Fatal(err)
	}
	defer journal.Close()
	runner.Store = journal
	for range 2 { // as after a crash, or a job delivered twice
		result, err := runner.Run(ctx, "Pay the invoice.", fixpoint.WithRunID("invoice-1042"))
		fmt.Println(result.Text(), err)
	}
	// Output:
	// paying, with a key of 32 characters
	// paid 500 cents <nil>
	// paid 500 cents <nil>
}
