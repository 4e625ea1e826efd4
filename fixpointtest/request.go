package fixpointtest

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// A Request is a call to the Messages endpoint, as the server understood it.
type Request struct {
	Header http.Header
	Body   string

	Model     string
	MaxTokens int
	Stream    bool
	Betas     []string
	System    string   // the text of the system prompt
	Tools     []string // the names of the tools

	// Messages is the whole conversation, on a continued thread too.
	// Neighbouring messages of one role are merged, as the API merges them.
	Messages []Message

	Usage   Usage  // all that the reply billed, compaction included; zero for errors and raw replies
	Refusal string // why the server refused the request; "" if it did not
}

// A Message is one turn of a request's conversation.
type Message struct {
	Role    string
	Content []Block
}

// A Block is one piece of a message. Content given as a string is one text block.
type Block struct {
	Type    string
	Text    string // of a text, thinking or compaction block, or all the text of a result
	ID      string // of a call, or of the call that a result answers
	Name    string // of the tool called
	Input   string // of a call, as JSON
	IsError bool
	JSON    string // the whole block
}

// Field returns the JSON at a dotted path in the body, such as
// "tools.0.input_schema", or "" if there is none.
func (r Request) Field(path string) string {
	return gjson.Get(r.Body, path).Raw
}

// Prompt returns the text of the latest user message that has text blocks.
func (r Request) Prompt() string {
	for i := len(r.Messages) - 1; i >= 0; i-- {
		if text := r.Messages[i].Text(); text != "" && r.Messages[i].Role == "user" {
			return text
		}
	}
	return ""
}

// Results returns the tool results that follow the last assistant message.
func (r Request) Results() []Block {
	var results []Block
	for i := len(r.Messages) - 1; i >= 0 && r.Messages[i].Role != "assistant"; i-- {
		results = append(r.Messages[i].blocks("tool_result"), results...)
	}
	return results
}

// Text returns the message's text blocks, joined by newlines.
func (m Message) Text() string {
	var texts []string
	for _, block := range m.blocks("text") {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "\n")
}

func (m Message) blocks(kind string) []Block {
	var found []Block
	for _, block := range m.Content {
		if block.Type == kind {
			found = append(found, block)
		}
	}
	return found
}

// request is a Request with what the rules need beside it.
type request struct {
	Request
	top          map[string]gjson.Result // the body's fields, with those that a thread supplies
	model        model
	index        int      // among the server's requests
	emptyMessage int      // index of the first message that lacks the content it needs, or -1
	thread       *thread  // the one that it continues, while it is in flight
	prompt       []part   // see parts
	dropped      []fields // thinking blocks that the model did not read
}

func parseRequest(header http.Header, body string) *request {
	r := &request{Request: Request{Header: header, Body: body}, top: gjson.Parse(body).Map()}
	r.Model = r.top["model"].Str
	r.MaxTokens = int(r.top["max_tokens"].Int())
	r.Stream = r.top["stream"].Bool()
	r.Betas = strings.Fields(strings.ReplaceAll(strings.Join(header.Values("anthropic-beta"), ","), ",", " "))
	r.readSetup()
	r.model, r.emptyMessage = lookUpModel(r.Model), -1
	messages := r.top["messages"].Array()
	for i, raw := range messages {
		members := raw.Map()
		message := Message{members["role"].Str, parseContent(members["content"])}
		mayBeEmpty := message.Role == "assistant" && i == len(messages)-1 || members["output_config"].Exists()
		if len(message.Content) == 0 && !mayBeEmpty && r.emptyMessage < 0 {
			r.emptyMessage = i
		}
		r.Messages = appendMerged(r.Messages, message)
	}
	return r
}

// readSetup fills in System and Tools.
func (r *request) readSetup() {
	r.System = Message{Content: parseContent(r.top["system"])}.Text()
	for _, tool := range r.top["tools"].Array() {
		r.Tools = append(r.Tools, tool.Get("name").Str)
	}
}

func appendMerged(messages []Message, next Message) []Message {
	if n := len(messages); n > 0 && messages[n-1].Role == next.Role {
		messages[n-1].Content = append(messages[n-1].Content, next.Content...)
		return messages
	}
	return append(messages, next)
}

func parseContent(content gjson.Result) []Block {
	if content.Str != "" {
		return []Block{{Type: "text", Text: content.Str, JSON: `{"type":"text","text":` + content.Raw + `}`}}
	}
	if !content.IsArray() {
		return nil
	}
	var blocks []Block
	for _, block := range content.Array() {
		blocks = append(blocks, parseBlock(block.Raw))
	}
	return blocks
}

func parseBlock(raw string) Block {
	parts := gjson.Parse(raw).Map()
	block := Block{
		Type: parts["type"].Str, Text: parts["text"].Str, ID: parts["id"].Str, Name: parts["name"].Str,
		Input: parts["input"].Raw, IsError: parts["is_error"].Bool(), JSON: raw,
	}
	if id, ok := parts["tool_use_id"]; ok {
		block.ID = id.Str
	}
	switch block.Type {
	case "thinking":
		block.Text = parts["thinking"].Str
	case "tool_result", "compaction":
		block.Text = Message{Content: parseContent(parts["content"])}.Text()
	}
	return block
}

func (b Block) get(path string) gjson.Result { return gjson.Get(b.JSON, path) }

// isBlank reports whether the block is text that the API would not take back.
func (b Block) isBlank() bool { return b.Type == "text" && strings.TrimSpace(b.Text) == "" }

func (b Block) isThinking() bool { return oneOf(b.Type, "thinking", "redacted_thinking") }

func (b Block) isServerCall() bool { return oneOf(b.Type, "server_tool_use", "mcp_tool_use") }

// isProgrammatic reports whether the block is a call made from code execution.
func (b Block) isProgrammatic() bool {
	return b.Type == "tool_use" && strings.HasPrefix(b.get("caller.type").Str, "code_execution")
}
