package fixpoint_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/fixpoint/fixpoint"
)

const cannedCall = `event: message_start
data: {"type":"message_start","message":{"id":"msg_%[1]d","type":"message","role":"assistant","model":"claude-opus-5-5","content":[],"stop_reason":null,"usage":{"input_tokens":10,"output_tokens":1}}}

event: content_block_start
data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"toolu_%[1]d","name":"t0","input":{}}}

event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"location\":\"Paris\"}"}}

event: content_block_stop
data: {"type":"content_block_stop","index":0}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":20}}

event: message_stop
data: {"type":"message_stop"}

`

// BenchmarkTurns runs ten tools and one call a turn, with a 2 KB result. The
// server only drains the request, and its work is in the figures.
func BenchmarkTurns(b *testing.B) {
	var replies atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, cannedCall, replies.Add(1))
	}))
	defer server.Close()
	base := fixpoint.Runner{
		Client: anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(server.URL), option.WithAPIKey("dummy")),
		Model:  model,
		Logger: slog.New(slog.DiscardHandler),
	}
	result := strings.Repeat("sunny and 20 degrees ", 100)
	for i := range 10 {
		base.Tools = append(base.Tools, fixpoint.NewTool(fmt.Sprint("t", i), "", func(context.Context, Place) (string, error) { return result, nil }))
	}
	for _, c := range []struct {
		turns            int
		threads, durable bool
	}{{10, false, false}, {100, false, false}, {100, false, true}, {100, true, false}, {1000, true, false}} {
		b.Run(fmt.Sprintf("turns=%d,threads=%t,store=%t", c.turns, c.threads, c.durable), func(b *testing.B) {
			runner := base
			runner.MaxTurns, runner.Threads = c.turns, c.threads
			if c.durable {
				runner.Store = openStore(b, storePath(b))
			}
			b.ReportAllocs()
			for b.Loop() {
				run(b, fixpoint.ErrMaxTurns, &runner, "go")
			}
		})
	}
}
