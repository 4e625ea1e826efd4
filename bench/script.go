package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fixpoint/fixpoint/bench/work"
)

// Bytes in one streamed delta.
const (
	textDelta  = 5
	inputDelta = 100
)

// A script is what the model does in one run: some calls, one a turn, and an answer.
type script struct {
	calls      int
	inputBytes int // of text in each call's input
	deltas     int // in the answer, if more than one
	atOnce     int // runs that must be in flight together, if more than one
}

func (s script) input(turn int) work.Input {
	const line = "\tfmt.Println(\"one more line of a generated file\", count)\n"
	content := strings.Repeat(line, s.inputBytes/len(line)+1)[:s.inputBytes]
	return work.Input{Path: fmt.Sprintf("src/file%d.go", turn), Content: content, Limit: 200}
}

func (s script) answer() string { return strings.Repeat("fine ", max(1, s.deltas)) }

// A reply is one turn's message in both its forms, ready to send.
type reply struct {
	whole, stream []byte
	receipt       []byte // what the next request must hold
}

const callPrefix = "toolu_"

func (s script) reply(turn int) reply {
	if turn == s.calls {
		text := s.answer()
		return reply{
			whole:  message(turn, `{"type":"text","text":`+encode(text)+`}`, `"end_turn"`),
			stream: stream(turn, `{"type":"text","text":""}`, deltas(`"text_delta","text"`, text, textDelta), `"end_turn"`),
		}
	}
	in := s.input(turn)
	input := encode(in)
	call := fmt.Sprintf(`{"type":"tool_use","id":"%s%024d","name":%q,"input":`, callPrefix, turn, work.ToolName(turn))
	return reply{
		whole:   message(turn, call+input+"}", `"tool_use"`),
		stream:  stream(turn, call+"{}}", deltas(`"input_json_delta","partial_json"`, input, inputDelta), `"tool_use"`),
		receipt: []byte(work.Receipt(in)),
	}
}

func message(turn int, content, stopReason string) []byte {
	return fmt.Appendf(nil, `{"id":"msg_%024d","type":"message","role":"assistant","model":%q,"content":[%s],"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{"input_tokens":10,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":20}}`, turn, work.Model, content, stopReason)
}

// deltas cuts ASCII text into the delta objects of a stream.
func deltas(typeAndKey, text string, size int) (list []string) {
	for at := 0; at < len(text); at += size {
		list = append(list, `{"type":`+typeAndKey+":"+encode(text[at:min(at+size, len(text))])+"}")
	}
	return list
}

func stream(turn int, block string, deltas []string, stopReason string) []byte {
	var out bytes.Buffer
	event := func(name, members string) {
		fmt.Fprintf(&out, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, members)
	}
	event("message_start", `,"message":`+string(message(turn, "", "null")))
	event("content_block_start", `,"index":0,"content_block":`+block)
	for _, delta := range deltas {
		event("content_block_delta", `,"index":0,"delta":`+delta)
	}
	event("content_block_stop", `,"index":0`)
	event("message_delta", `,"delta":{"stop_reason":`+stopReason+`,"stop_sequence":null},"usage":{"output_tokens":20}`)
	event("message_stop", "")
	return out.Bytes()
}

// encode is for values of ours that always have a JSON form.
func encode[T string | work.Input | work.Job](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}
