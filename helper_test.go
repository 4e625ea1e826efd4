package fixpoint_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
)

const model = "claude-opus-5-5"

// secret has the shape of an API key, and is put together so that no scanner takes it for one.
var secret = "sk-ant-" + "api03-" + strings.Repeat("Zq7xK2mP9vLw", 7) + "AA"

type (
	none  struct{}
	tools = []*fixpoint.Tool
)

var done = fake.Text("done")

// script returns a quiet runner and the strict server that it talks to.
func script(t testing.TB, ts tools, replies ...fake.Reply) (*fixpoint.Runner, *fake.Server) {
	return scriptWith(t, fake.Config{}, ts, replies...)
}

func scriptWith(t testing.TB, config fake.Config, ts tools, replies ...fake.Reply) (*fixpoint.Runner, *fake.Server) {
	server := config.NewServer(t, replies...)
	return &fixpoint.Runner{Client: server.Client(), Model: model, Tools: ts, Logger: slog.New(slog.DiscardHandler)}, server
}

// counted returns a tool that takes any object, and the count of its runs.
func counted(name string, opts ...fixpoint.ToolOption) (*fixpoint.Tool, *atomic.Int32) {
	var runs atomic.Int32
	return fixpoint.NewRawTool(name, "Counts its runs", nil, func(context.Context, json.RawMessage) (string, error) {
		runs.Add(1)
		return name + " ran", nil
	}, opts...), &runs
}

func returning[Out any](name string, out Out, err error) *fixpoint.Tool {
	return fixpoint.NewTool(name, "Returns a fixed result", func(context.Context, none) (Out, error) { return out, err })
}

func echo(name string, opts ...fixpoint.ToolOption) *fixpoint.Tool {
	return fixpoint.NewRawTool(name, "Returns its input", nil, func(_ context.Context, in json.RawMessage) (string, error) {
		return string(in), nil
	}, opts...)
}

func call(name string) fake.Reply { return fake.ToolUse(name, nil) }

// run fails the test unless the run ends with want, which may be nil.
func run(t testing.TB, want error, runner *fixpoint.Runner, prompt string, opts ...fixpoint.RunOption) *fixpoint.Result {
	t.Helper()
	result, err := runner.Run(t.Context(), prompt, opts...)
	if !errors.Is(err, want) {
		t.Fatalf("Run(%q) ended with %v, want %v", prompt, err, want)
	}
	return result
}

// resultOf returns what the model is told when it calls the tool.
func resultOf(t *testing.T, tool *fixpoint.Tool, input string) fake.Block {
	t.Helper()
	runner, server := script(t, tools{tool}, fake.ToolUse(tool.Name(), input), done)
	run(t, nil, runner, "go")
	return last(server).Results()[0]
}

func last(server *fake.Server) fake.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

// reloaded passes a conversation through JSON, as another process would get it.
func reloaded(t testing.TB, c *fixpoint.Conversation) fixpoint.RunOption {
	t.Helper()
	encoded, err := json.MarshalIndent(c, "", " ")
	must(t, err)
	var decoded fixpoint.Conversation
	must(t, json.Unmarshal(encoded, &decoded))
	return fixpoint.WithConversation(&decoded)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.2000s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %.2000s", part, text)
		}
	}
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func captureLog(runner *fixpoint.Runner) *logBuffer {
	var logs logBuffer
	runner.Logger = slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return &logs
}

func blankPNG(width, height int) []byte {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		panic(err)
	}
	return encoded.Bytes()
}
