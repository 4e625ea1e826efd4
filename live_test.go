package fixpoint_test

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/fixpoint/fixpoint"
)

// TestLive is the one test that calls the real API. It has a variable of its own
// for the key, so that it never spends one that happens to be set:
//
//	FIXPOINT_LIVE_KEY=$ANTHROPIC_API_KEY go test -run TestLive -v .
func TestLive(t *testing.T) {
	key := os.Getenv("FIXPOINT_LIVE_KEY")
	if key == "" {
		t.Skip("set FIXPOINT_LIVE_KEY to call the real API, which costs a few cents")
	}
	type query struct {
		Account string `json:"account"`
	}
	balance := fixpoint.NewTool("get_balance", "Get an account's balance", func(context.Context, query) (int, error) { return 7319, nil })
	runner := &fixpoint.Runner{
		Client: anthropic.NewClient(option.WithAPIKey(key)),
		Model:  cmp.Or(os.Getenv("FIXPOINT_LIVE_MODEL"), "claude-sonnet-5-5"),
		// Long enough to be cached by every model.
		System: strings.Repeat("Answer from the tools alone, and write numbers as plain digits. ", 450),
		Tools:  []*fixpoint.Tool{balance},
	}
	budget := fixpoint.WithBudget(fixpoint.Budget{USD: 0.25})
	first, err := runner.Run(t.Context(), "What is the balance of account A1?", budget)
	must(t, err)
	if !strings.Contains(first.Text(), "7319") || first.Usage.CacheReadInputTokens == 0 {
		t.Errorf("the answer was %q, with usage %+v", first.Text(), first.Usage)
	}
	var answer struct {
		Doubled int `json:"doubled"`
	}
	_, err = runner.Run(t.Context(), "Double it.", budget, fixpoint.WithConversation(first.Conversation), fixpoint.WithAnswer(&answer))
	must(t, err)
	if answer.Doubled != 14638 {
		t.Errorf("the typed answer was %+v", answer)
	}
}
