// Package fixpoint runs a Claude model with tools until it has an answer.
//
// A tool is a typed function. Its input's schema is inferred, and the model's
// input is checked against it before the function is called:
//
//	type Place struct {
//		Location string `json:"location" jsonschema_description:"City and country"`
//	}
//
//	weather := fixpoint.NewTool("get_weather", "Get the current weather",
//		func(ctx context.Context, in Place) (string, error) { … })
//
//	runner := &fixpoint.Runner{
//		Client: anthropic.NewClient(),
//		Model:  "claude-opus-5-5",
//		Tools:  []*fixpoint.Tool{weather},
//	}
//	result, err := runner.Run(ctx, "What's the weather in Paris?")
//
// The error is nil only if the model finished. Whatever it is, the [Result]
// says what was spent and holds a [Conversation] that can be continued.
//
// # Faults
//
// A tool's error, panic or time-out goes to the model as an error result. Rate
// limits, overloads and broken or silent streams are retried. A reply that
// max_tokens cut off is asked for again with a higher limit, and its calls
// never run.
//
// # Control
//
// [Middleware] wraps every call. [NeedsApproval] puts a person in front of a
// tool. [WithEvents] streams progress, and [Runner.Start] hands each [Turn] to
// the caller before anything more is sent. [WithBudget] caps a run, and
// [WithAnswer] gives it a typed answer.
//
// # Durable runs
//
// With [Runner.Store] set and [WithRunID], a run that is killed at any instant
// goes on where it was when it is run again.
package fixpoint
