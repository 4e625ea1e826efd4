package fixpointtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/tidwall/gjson"
)

// recorder stands in for a test, to see how the server fails one.
type recorder struct {
	cleanup  func()
	failures []string
}

func (*recorder) Helper()            {}
func (r *recorder) Cleanup(f func()) { r.cleanup = f }
func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestWhatFailsATest(t *testing.T) {
	for _, c := range []struct {
		name       string
		config     Config
		body, want string
		replies    []Reply
	}{
		{"refusal", Config{}, chat(`""`), "request 1 was refused: messages.0", []Reply{Text("a")}},
		{"empty script", Config{}, hello(), "no reply left", nil},
		{"expected refusal", Config{AllowRefusals: true}, chat(`""`), "", nil},
		{"scripted error", Config{}, hello(), "", []Reply{Error(400, "no")}},
		{"posed refusal", Config{Unsupported: []string{"metadata"}}, hello("metadata", "{}"), "", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			var fake recorder
			post(t, c.config.NewServer(&fake, c.replies...), c.body)
			fake.cleanup()
			if got := strings.Join(fake.failures, "\n"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
				t.Errorf("failed with %q, want %q", got, c.want)
			}
		})
	}
}

func TestScriptOrder(t *testing.T) {
	server := Config{AllowRefusals: true}.NewServer(t, Text("a").Times(2))
	server.Add(Func(func(r Request) Reply { return Text(r.Prompt()) }).Forever())
	expect(t, server, chat(), "at least one message")
	var got []string
	for range 4 {
		got = append(got, ask(t, server, hello()).Get("content.0.text").Str)
	}
	if want := []string{"a", "a", "Hello", "Hello"}; !slices.Equal(got, want) {
		t.Errorf("replies %q, want %q", got, want)
	}
	if requests := server.Requests(); len(requests) != 5 || requests[0].Refusal == "" || requests[1].Refusal != "" {
		t.Errorf("requests %+v", requests)
	}
}

func TestConcurrentRequestsEachGetOneReply(t *testing.T) {
	const n = 20
	server := NewServer(t, Text("a").Times(n))
	var clients sync.WaitGroup
	for range n {
		clients.Go(func() { expect(t, server, hello("tools", list(tool("t"))), "") })
	}
	clients.Wait()
	if got := len(server.Requests()); got != n {
		t.Errorf("%d requests, want %d", got, n)
	}
}

func sdkParams() anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: "claude-opus-5-5", MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
	}
}

func TestSDKReadsBothFormsAndSendsThemBack(t *testing.T) {
	reply := Blocks(Thinking("Let me see…"), RawBlock(`{"type":"redacted_thinking"}`), Text("日本語 <ok>"), ToolUse("t", `{"b":1,"a":"é"}`), ToolUse("t", nil)).
		Chunk(1).Pings(2, 0).Usage(Usage{1, 2, 3, 4})
	server := NewServer(t, reply.Forever())
	client := server.Client()
	whole, err := client.Messages.New(t.Context(), sdkParams())
	if err != nil {
		t.Fatal(err)
	}
	var streamed anthropic.Message
	stream := client.Messages.NewStreaming(t.Context(), sdkParams())
	for stream.Next() {
		if err := streamed.Accumulate(stream.Current()); err != nil {
			t.Fatal(err)
		}
	}
	if err := stream.Err(); err != nil {
		t.Fatal(err)
	}
	for _, m := range []*anthropic.Message{whole, &streamed} {
		c, u := m.Content, m.Usage
		got := fmt.Sprintln(m.StopReason, c[0].Thinking, c[2].Text, string(c[3].Input), string(c[4].Input),
			u.InputTokens, u.OutputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens)
		if want := "tool_use Let me see… 日本語 <ok> {\"b\":1,\"a\":\"é\"} {} 1 2 3 4\n"; got != want {
			t.Errorf("got %swant %s", got, want)
		}
		next := sdkParams()
		next.Messages = append(next.Messages, m.ToParam(), anthropic.NewUserMessage(
			anthropic.NewToolResultBlock(c[3].ID, "1", false), anthropic.NewToolResultBlock(c[4].ID, "2", true)))
		if _, err := client.Messages.New(t.Context(), next); err != nil {
			t.Fatal(err)
		}
	}
	if results := server.Requests()[3].Results(); len(results) != 2 || results[0].Text != "1" || !results[1].IsError {
		t.Errorf("results %+v", results)
	}
}

func TestWhatWasSentIsTakenBack(t *testing.T) {
	server := NewServer(t, Blocks(RawBlock(`{"type":"novel","a":1}`), RawBlock(`{"type":"text","text":"x","b":2}`)).Stop("pause_turn"), Text("ok"))
	expect(t, server, chat(`"Hello"`, ask(t, server, hello()).Get("content").Raw), "")
}

func TestProgrammaticCallGetsAContainer(t *testing.T) {
	server := NewServer(t, RawBlock(`{"type":"tool_use","name":"t","input":{},"caller":{"type":"code_execution_20260120"}}`))
	_, body := post(t, server, hello("stream", "true"))
	if before, after, _ := strings.Cut(body, "event: message_delta"); strings.Contains(before, "container") || !strings.Contains(after, `"id":"container_`) {
		t.Errorf("want the container in message_delta alone:\n%s", body)
	}
}

func TestUnsupported(t *testing.T) {
	server := Config{Unsupported: []string{"strict", "cache_control", "thread", "compact-2026-01-12"}}.NewServer(t, Text("ok"))
	expect(t, server, hello("tools", list(set(tool("t"), "strict", "true"))), "tools.0.custom.strict: Extra inputs are not permitted")
	expect(t, server, hello("cache_control.type", `"ephemeral"`), "cache_control: Extra inputs")
	expect(t, server, chat(list(marked(text("x"), "5m"))), "messages.0.content.0.cache_control: Extra inputs")
	expect(t, server, hello("thread.type", `"create"`), "thread_unsupported_request")
	expect(t, server, hello(), "anthropic-beta", "anthropic-beta", "compact-2026-01-12")
	expect(t, server, hello("tools", list(set(tool("t"), "input_schema.properties.strict", "{}"))), "")
}

func TestLenientStillPairsCalls(t *testing.T) {
	server := Config{Lenient: true, AllowRefusals: true}.NewServer(t, Text("ok"))
	expect(t, server, chat(list(result("a"))), "unexpected `tool_use_id`")
	expect(t, server, hello("novel", "1", "model", `"claude-next"`), "", "anthropic-beta", "novel-2027")
}

func TestCountTokensUsesNoReply(t *testing.T) {
	client := NewServer(t).Client()
	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "claude-opus-5-5", Messages: sdkParams().Messages})
	if err != nil || count.InputTokens != 1 {
		t.Errorf("count %+v, %v", count, err)
	}
}

func TestStatusFaults(t *testing.T) {
	for want, reply := range map[string]Reply{
		"429 rate_limit_error  1.5":                          RateLimited(1500 * time.Millisecond),
		"429 rate_limit_error enforced_spend_limit_reached ": SpendCap(),
		"529 overloaded_error  ":                             Overloaded(),
		"401 authentication_error  ":                         Error(401, "no"),
		"500 api_error  ":                                    Text("a").ErrorAfter(1, 500),
	} {
		client := NewServer(t, reply).Client()
		_, err := client.Messages.New(t.Context(), sdkParams())
		refusal, ok := errors.AsType[*anthropic.Error](err)
		if !ok {
			t.Fatalf("%s: %v", want, err)
		}
		body := gjson.Get(refusal.RawJSON(), "error")
		if got := fmt.Sprintf("%d %s %s %s", refusal.StatusCode, body.Get("type"), body.Get("details.error_code"), refusal.Response.Header.Get("retry-after")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func eventNames(stream string) string {
	var names []string
	for line := range strings.Lines(stream) {
		if name, ok := strings.CutPrefix(line, "event: "); ok {
			names = append(names, strings.TrimPrefix(strings.TrimSpace(name), "content_block_"))
		}
	}
	return strings.Join(names, " ")
}

func TestStreamFaults(t *testing.T) {
	for _, c := range []struct {
		reply  Reply
		want   string
		broken bool
	}{
		{Text("a").Pings(2, time.Millisecond), "message_start ping ping start delta stop message_delta message_stop", false},
		{Text("a").ErrorAfter(3, 529), "message_start start delta error", false},
		{Text("a").CutAfter(-2), "message_start start delta stop", false},
		{Text("a").CutAfter(99), "message_start start delta stop message_delta", false},
		{Text("a").DropAfter(2), "message_start start", true},
		{Raw(200, contentSSE, "event: a\n\nevent: b\n\nevent: c\n\n").CutAfter(1), "a", false},
	} {
		response, err := send(t.Context(), NewServer(t, c.reply), hello("stream", "true"))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if got := eventNames(string(body)); got != c.want || (err != nil) != c.broken {
			t.Errorf("got %q and %v, want %q", got, err, c.want)
		}
	}
}

func TestBrokenJSONReplies(t *testing.T) {
	server := NewServer(t, Text("a").CutAfter(1), Drop())
	if status, body := post(t, server, hello()); status != http.StatusOK || body == "" || gjson.Valid(body) {
		t.Errorf("want half a body, got %d %s", status, body)
	}
	if response, err := send(t.Context(), server, hello()); err == nil {
		response.Body.Close()
		t.Error("a dropped connection gave a response")
	}
}

func TestStallLastsUntilClose(t *testing.T) {
	server := NewServer(t, Text("a").StallAfter(1))
	response, err := send(t.Context(), server, hello("stream", "true"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	server.Close()
	if body, err := io.ReadAll(response.Body); err == nil || eventNames(string(body)) != "message_start" {
		t.Errorf("got %s and %v, want one event and a broken connection", body, err)
	}
}

func TestCutToolUse(t *testing.T) {
	server := NewServer(t, CutToolUse("t", `{"a": "x`).Times(2), CutToolUse("t", `{"a":1}`))
	if _, body := post(t, server, hello("stream", "true")); !strings.Contains(body, `"partial_json":"{\"a\": \"x"`) || !strings.Contains(body, `"max_tokens"`) {
		t.Errorf("stream:\n%s", body)
	}
	for _, want := range []string{`["max_tokens",{}]`, `["max_tokens",{"a":1}]`} {
		if got := ask(t, server, hello()).Get("[stop_reason,content.0.input]").Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// hold starts a request, and returns once it waits at the gate.
func hold(ctx context.Context, server *Server, gate *Gate, body string, header ...string) <-chan error {
	done := make(chan error, 1)
	go func() {
		response, err := send(ctx, server, body, header...)
		if err == nil {
			response.Body.Close()
		}
		done <- err
	}()
	<-gate.Reached()
	return done
}

func TestHold(t *testing.T) {
	gate, never := NewGate(), NewGate()
	server := NewServer(t, Text("held").Hold(gate), Text("free"), Func(func(Request) Reply { return Text("a") }).Hold(never))
	done := hold(t.Context(), server, gate, hello())
	if got := ask(t, server, hello()).Get("content.0.text").Str; got != "free" || len(done) > 0 {
		t.Errorf("got %q, with %d held replies sent", got, len(done))
	}
	gate.Release()
	if err := <-done; err != nil {
		t.Error(err)
	}
	done = hold(t.Context(), server, never, hello())
	server.Close()
	if err := <-done; err == nil {
		t.Error("a reply that was never released was sent")
	}
}
