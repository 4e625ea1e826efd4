package fixpoint_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/fixpoint/fixpoint"
)

// A cloudRequest is what a stand-in for Bedrock or Vertex was sent.
type cloudRequest struct {
	path   string
	header http.Header
	fields map[string]json.RawMessage
}

// cloud answers each request with the next handler, and returns its address and what it was sent.
func cloud(t *testing.T, handlers ...func(http.ResponseWriter)) (option.RequestOption, <-chan cloudRequest) {
	requests, next := make(chan cloudRequest, len(handlers)), make(chan func(http.ResponseWriter), len(handlers))
	for _, handler := range handlers {
		next <- handler
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := cloudRequest{path: r.URL.Path, header: r.Header}
		if err := json.NewDecoder(r.Body).Decode(&request.fields); err != nil || len(next) == 0 {
			http.Error(w, fmt.Sprint("unexpected request: ", err), http.StatusForbidden)
			return
		}
		requests <- request
		(<-next)(w)
	}))
	t.Cleanup(server.Close)
	return option.WithBaseURL(server.URL), requests
}

func replyEvents(stop, block, delta string) []string {
	return []string{
		`{"type":"message_start","message":{"id":"m","content":[],"usage":{"input_tokens":10}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":5}}`,
		`{"type":"message_stop"}`,
	}
}

var (
	callEvents = replyEvents("tool_use", `{"type":"tool_use","id":"a","name":"t","input":{}}`, `{"type":"input_json_delta","partial_json":"{\"n\":1}"}`)
	textEvents = replyEvents("end_turn", `{"type":"text","text":""}`, `{"type":"text_delta","text":"hello"}`)
)

func frame(t *testing.T, kind, name string, payload any) []byte {
	var message eventstream.Message
	message.Headers.Set(":message-type", eventstream.StringValue(kind))
	message.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
	var err error
	message.Payload, err = json.Marshal(payload)
	must(t, err)
	var encoded bytes.Buffer
	must(t, eventstream.NewEncoder().Encode(&encoded, message))
	return encoded.Bytes()
}

// frames answers in AWS's binary stream format, with the events and then the tail.
func frames(t *testing.T, events []string, tail ...byte) func(http.ResponseWriter) {
	var body []byte
	for _, e := range events {
		body = append(body, frame(t, "event", "chunk", map[string][]byte{"bytes": []byte(e)})...)
	}
	return func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		_, _ = w.Write(append(body, tail...)) // the client reports a failure
	}
}

func TestBedrock(t *testing.T) {
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy")
	throttled := frame(t, "exception", "throttlingException", map[string]string{"message": "Too many requests"})
	address, requests := cloud(t,
		func(w http.ResponseWriter) {
			http.Error(w, `{"message":"cache_control: Extra inputs are not permitted"}`, http.StatusBadRequest)
		},
		frames(t, callEvents[:3], throttled...), frames(t, callEvents[:3], throttled[:20]...), frames(t, callEvents), frames(t, textEvents))
	tool, runs := counted("t")
	runner, _ := script(t, tools{tool})
	runner.Client = anthropic.NewClient(bedrock.WithConfig(aws.Config{Region: "us-east-1"}), address)
	runner.Model = "us.anthropic.claude-opus-5-5"

	result := run(t, nil, runner, "go")
	equal(t, "text", result.Text(), "hello")
	equal(t, "runs", runs.Load(), 1)
	equal(t, "usage", result.Usage, fixpoint.Usage{InputTokens: 40, OutputTokens: 10})
	<-requests
	accepted := <-requests
	equal(t, "path", accepted.path, "/model/us.anthropic.claude-opus-5-5/invoke-with-response-stream")
	equal(t, "top-level marker", string(accepted.fields["cache_control"]), "")
	contains(t, string(accepted.fields["messages"]), `"text":"go","cache_control":{"type":"ephemeral"}}`)
	contains(t, string(accepted.fields["anthropic_beta"]), "compact-2026-01-12")
}

func TestVertex(t *testing.T) {
	serve := func(events []string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "data: "+strings.Join(events, "\n\ndata: ")+"\n\n") // the client reports a failure
		}
	}
	exhausted := func(w http.ResponseWriter) {
		http.Error(w, `[{"error":{"code":429,"message":"Quota exceeded","status":"RESOURCE_EXHAUSTED"}}]`, http.StatusTooManyRequests)
	}
	address, requests := cloud(t, serve(callEvents), exhausted, serve(textEvents))
	credentials := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "dummy"})}
	runner, _ := script(t, tools{echo("t")})
	runner.Client = anthropic.NewClient(vertex.WithCredentials(t.Context(), "global", "shop", credentials), address)

	equal(t, "text", run(t, nil, runner, "go").Text(), "hello")
	<-requests
	second := <-requests
	equal(t, "path", second.path, "/v1/projects/shop/locations/global/publishers/anthropic/models/"+model+":streamRawPredict")
	equal(t, "token", second.header.Get("Authorization"), "Bearer dummy")
	equal(t, "model in the body", string(second.fields["model"]), "")
	equal(t, "has a version", second.fields["anthropic_version"] != nil, true)
	contains(t, string(second.fields["messages"]), `"content":"{\"n\":1}"`)
}
