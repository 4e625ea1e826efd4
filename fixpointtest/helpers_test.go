package fixpointtest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// send makes a request with valid headers, overridden by name and value pairs.
func send(ctx context.Context, server *Server, body string, header ...string) (*http.Response, error) {
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/v1/messages", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	header = append([]string{"x-api-key", "dummy", "anthropic-version", currentVersion}, header...)
	for i := 0; i < len(header); i += 2 {
		call.Header.Set(header[i], header[i+1])
	}
	return (&http.Client{Transport: server.transport}).Do(call)
}

func post(t *testing.T, server *Server, body string, header ...string) (status int, text string) {
	t.Helper()
	response, err := send(t.Context(), server, body, header...)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

// ask returns the reply to a request that has to be accepted.
func ask(t *testing.T, server *Server, body string, header ...string) gjson.Result {
	t.Helper()
	status, text := post(t, server, body, header...)
	if status != http.StatusOK {
		t.Fatalf("status %d: %s", status, text)
	}
	return gjson.Parse(text)
}

// expect checks that a request is refused with a fragment, or accepted if that is "".
func expect(t *testing.T, server *Server, body, fragment string, header ...string) {
	t.Helper()
	status, text := post(t, server, body, header...)
	detail := gjson.Get(text, "error.message").Str + " " + gjson.Get(text, "error.details.error_code").Str
	if (status == http.StatusOK) != (fragment == "") || !strings.Contains(detail, fragment) {
		t.Errorf("status %d %q, want %q", status, detail, fragment)
	}
}

// chat returns a request body for messages, the first of them the user's.
func chat(contents ...string) string {
	var messages []string
	for i, content := range contents {
		messages = append(messages, turn([]string{"user", "assistant"}[i%2], content))
	}
	return `{"model":"claude-opus-5-5","max_tokens":2048,"messages":` + list(messages...) + `}`
}

func turn(role, content string) string { return `{"role":"` + role + `","content":` + content + `}` }

func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func repeated(item string, n int) string { return list(strings.Repeat(","+item, n)[1:]) }

// set changes a body at pairs of path and JSON.
func set(body string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		body, _ = sjson.SetRaw(body, pairs[i], pairs[i+1])
	}
	return body
}

func hello(pairs ...string) string { return set(chat(`"Hello"`), pairs...) }

func call(id string) string { return `{"type":"tool_use","id":"` + id + `","name":"t","input":{}}` }

func result(id string) string { return `{"type":"tool_result","tool_use_id":"` + id + `"}` }

func text(s string) string { return encode(fields{"type": "text", "text": s}) }

func tool(name string) string { return `{"name":"` + name + `","input_schema":{"type":"object"}}` }

func marked(block, ttl string) string {
	return set(block, "cache_control", `{"type":"ephemeral","ttl":"`+ttl+`"}`)
}
