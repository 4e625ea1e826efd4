package fixpointtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Reply is one step of a server's script. Its methods return a changed copy,
// so a Reply can be shared between scripts and goroutines. The zero Reply is a
// message with no content.
type Reply struct {
	blocks []string // content blocks as JSON; the server adds ids and signatures
	stop   string
	usage  *Usage
	chunk  int
	header http.Header
	repeat int // further requests that it answers; negative for all
	script func(Request) Reply

	// At most one of these stands in for the message.
	raw     *rawBody
	failure *apiError
	drop    bool

	fault     streamFault
	pings     int
	pingEvery time.Duration
	gate      *Gate
}

// Usage counts tokens as the API does: InputTokens leaves out the cache's.
type Usage struct {
	InputTokens      int
	OutputTokens     int
	CacheReadTokens  int
	CacheWriteTokens int
}

type rawBody struct {
	status            int
	contentType, body string
}

// Text replies with one text block.
func Text(text string) Reply {
	return Reply{blocks: []string{encode(fields{"type": "text", "text": text})}}
}

// ToolUse replies with one tool call, under a fresh id. An input that is a
// string, []byte or json.RawMessage is taken as JSON text, nil is {}, and any
// other value is marshalled. It panics if the input is not JSON.
func ToolUse(name string, input any) Reply {
	switch text := input.(type) {
	case nil:
		input = fields{}
	case string:
		input = json.RawMessage(text)
	case []byte:
		input = json.RawMessage(text)
	}
	return Reply{blocks: []string{encode(fields{"type": "tool_use", "name": name, "input": input})}}
}

// Thinking replies with a thinking block. The server signs it, and refuses a
// later request in which it, or the conversation before it, has changed.
func Thinking(text string) Reply {
	return Reply{blocks: []string{encode(fields{"type": "thinking", "thinking": text})}}
}

// Compaction replies with the block that threshold compaction puts before an
// answer. Alone it is a pause, with the stop reason "compaction", or the answer to
// a request for on-demand compaction, which the server signs.
func Compaction(summary string) Reply {
	return Reply{blocks: []string{encode(fields{"type": "compaction", "content": summary})}}
}

// RawBlock replies with a content block of any type, given as JSON. The server
// adds what is missing of a call's id, a thinking block's signature, a
// redacted_thinking block's data and a programmatic call's container. It panics
// if the block is not JSON.
func RawBlock(block string) Reply {
	return Reply{blocks: []string{encode(json.RawMessage(block))}}
}

// Blocks replies with the content of all the parts in one message. Other
// settings of the parts are ignored: put them on the result.
func Blocks(parts ...Reply) Reply {
	var joined Reply
	for _, part := range parts {
		joined.blocks = append(joined.blocks, part.blocks...)
	}
	return joined
}

// Raw replies with a recorded body, byte for byte.
func Raw(status int, contentType, body string) Reply {
	return Reply{raw: &rawBody{status, contentType, body}}
}

// Func replies with what script returns for the request. With [Reply.Forever]
// it is a whole scripted model. Concurrent requests call it concurrently.
// Only Times, Forever and Hold apply to a Func: put other settings on what it returns.
func Func(script func(Request) Reply) Reply {
	return Reply{script: script}
}

// Stop sets the stop reason. The default is "tool_use" for a reply that calls a
// tool, "max_tokens" for one with a [CutToolUse], and otherwise "end_turn".
func (r Reply) Stop(reason string) Reply {
	r.stop = reason
	return r
}

// Usage reports these counts in place of the server's estimate.
func (r Reply) Usage(usage Usage) Reply {
	r.usage = &usage
	return r
}

// Chunk sets the size of streamed deltas in bytes, rounded up to whole
// characters. The default is 16.
func (r Reply) Chunk(bytes int) Reply {
	r.chunk = bytes
	return r
}

// Header sets a response header, such as retry-after or x-should-retry.
func (r Reply) Header(name, value string) Reply {
	if r.header = r.header.Clone(); r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
	return r
}

// Times makes the reply answer n requests. It panics if n is below 1.
func (r Reply) Times(n int) Reply {
	if n < 1 {
		panic(fmt.Sprintf("fixpointtest: Times(%d): a reply answers at least one request", n))
	}
	r.repeat = n - 1
	return r
}

// Forever makes the reply answer every request from its place in the script on.
func (r Reply) Forever() Reply {
	r.repeat = -1
	return r
}

// resolve runs a scripted reply, keeping a gate that was put on the outside.
func (r Reply) resolve(request Request) Reply {
	for r.script != nil {
		gate := r.gate
		if r = r.script(request); r.gate == nil {
			r.gate = gate
		}
	}
	return r
}

// fields is a JSON object under construction.
type fields map[string]any

func encode(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("fixpointtest: the scripted value is not JSON: " + err.Error())
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func oneOf(value string, choices ...string) bool {
	return slices.Contains(choices, value)
}
