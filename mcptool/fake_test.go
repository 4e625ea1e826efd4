package mcptool

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"
	"time"
)

// The test binary doubles as a badly behaved stdio server.
func TestMain(m *testing.M) {
	if mode := os.Getenv("FAKE_MCP"); mode != "" {
		serveFake(mode)
		return
	}
	os.Exit(m.Run())
}

func fake(mode string) Server {
	return Server{Name: "fake", Command: os.Args[0], Env: map[string]string{"FAKE_MCP": mode}}
}

const fakeTools = `{"tools": [
	{"name": "echo", "inputSchema": {"type": "object"}},
	{"name": "echo", "inputSchema": {"type": "object"}},
	{"name": "a.b", "inputSchema": {}}, {"name": "a/b"}, {"name": "a_b", "inputSchema": null},
	{"name": "union", "inputSchema": {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}},
	{"name": "odd", "inputSchema": {"type": "object", "properties": {"ids[]": {"type": "integer"}}}},
	{"name": "broken", "inputSchema": {"type": "object", "properties": {"a": {"type": 7}}}},
	{"name": "die"}, {"name": "hang"}, {"name": "fail"}, {"name": "tall"}, {"name": "structured"}, {"name": "pid"}, {"name": "key"}
]}`

func serveFake(mode string) {
	fmt.Println("Starting up, on the wrong stream")
	fmt.Println(`{"level": "info"}`)
	requests := bufio.NewScanner(os.Stdin)
	for requests.Scan() {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		if json.Unmarshal(requests.Bytes(), &request) != nil || request.ID == nil || mode == "silent" {
			continue
		}
		var result string
		switch request.Method {
		case "initialize":
			result = `{"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1"}}`
		case "tools/list":
			result = strings.ReplaceAll(fakeTools, "\n", "")
		case "tools/call":
			result = fakeCall(request.Params.Name, request.Params.Arguments)
		}
		if result != "" {
			fmt.Printf("{\"jsonrpc\": \"2.0\", \"id\": %s, \"result\": %s}\r\n", request.ID, result)
		}
	}
	if mode == "stubborn" {
		time.Sleep(time.Hour)
	}
}

func fakeCall(name string, arguments json.RawMessage) string {
	text := name + string(arguments)
	switch name {
	case "die":
		fmt.Fprintln(os.Stderr, "out of luck")
		os.Exit(3)
	case "hang":
		return ""
	case "fail":
		return `{"isError": true, "content": [{"type": "text", "text": "no such row"}]}`
	case "structured":
		return `{"content": [{"type": "text", "text": "Found one."}], "structuredContent": {"id": 4}}`
	case "tall":
		var file bytes.Buffer
		_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 8001)))
		return `{"content": [{"type": "image", "mimeType": "image/png", "data": "` + base64.StdEncoding.EncodeToString(file.Bytes()) + `"}]}`
	case "pid":
		text = fmt.Sprint(os.Getpid())
	case "key":
		text = "key=[" + os.Getenv("ANTHROPIC_API_KEY") + "]"
	}
	return `{"content": [{"type": "text", "text": ` + encode(text) + `}]}`
}
