package fixpointtest

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	contentJSON  = "application/json"
	contentSSE   = "text/event-stream"
	defaultChunk = 16
)

// events returns the message as server-sent events.
func (m *message) events(chunk int) []string {
	if chunk < 1 {
		chunk = defaultChunk
	}
	start := m.envelope()
	opening := maps.Clone(m.usage)
	opening["output_tokens"] = 1
	delete(opening, "iterations")
	start["usage"] = opening

	events := []string{event("message_start", fields{"message": start})}
	for i, block := range m.content {
		empty, deltas := splitBlock(block, m.partial[i], chunk)
		events = append(events, event("content_block_start", fields{"index": i, "content_block": json.RawMessage(empty)}))
		for _, delta := range deltas {
			events = append(events, event("content_block_delta", fields{"index": i, "delta": delta}))
		}
		events = append(events, event("content_block_stop", fields{"index": i}))
	}
	return append(events,
		event("message_delta", fields{"delta": m.ending(), "usage": m.usage}),
		event("message_stop", fields{}))
}

func event(name string, data fields) string {
	data["type"] = name
	return "event: " + name + "\ndata: " + encode(data) + "\n\n"
}

// splitBlock returns a block as its start event carries it, and its deltas.
func splitBlock(block Block, input string, chunk int) (start string, deltas []fields) {
	switch block.Type {
	case "text":
		start = with(block.JSON, "text", "")
		for _, citation := range block.get("citations").Array() {
			start = with(start, "citations", []string{})
			deltas = append(deltas, fields{"type": "citations_delta", "citation": json.RawMessage(citation.Raw)})
		}
		return start, append(deltas, chunked("text_delta", "text", block.Text, chunk)...)
	case "thinking":
		signature := fields{"type": "signature_delta", "signature": block.get("signature").Str}
		return with(with(block.JSON, "thinking", ""), "signature", ""),
			append(chunked("thinking_delta", "thinking", block.Text, chunk), signature)
	case "tool_use", "server_tool_use", "mcp_tool_use":
		if input == "" && block.Input != "{}" {
			input = block.Input
		}
		deltas = []fields{{"type": "input_json_delta", "partial_json": ""}}
		return with(block.JSON, "input", fields{}), append(deltas, chunked("input_json_delta", "partial_json", input, chunk)...)
	case "compaction":
		return with(block.JSON, "content", nil), []fields{{"type": "compaction_delta", "content": block.get("content").Value()}}
	}
	return block.JSON, nil
}

func chunked(kind, key, text string, size int) []fields {
	var deltas []fields
	for text != "" {
		n := min(size, len(text))
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		deltas = append(deltas, fields{"type": kind, key: text[:n]})
		text = text[n:]
	}
	return deltas
}

// responder writes one response.
type responder struct {
	ctx context.Context
	w   http.ResponseWriter
	id  string
}

func (r responder) error(err *apiError) {
	r.body(rawBody{err.status, contentJSON, err.body(r.id)}, Reply{})
}

// body sends a response with the reply's pings and fault.
func (r responder) body(raw rawBody, reply Reply) {
	if strings.HasPrefix(raw.contentType, contentSSE) {
		r.w.Header().Set("Content-Type", raw.contentType)
		r.w.WriteHeader(raw.status)
		r.stream(strings.SplitAfter(raw.body, "\n\n"), reply)
		return
	}
	switch reply.fault.kind {
	case noFault:
	case faultError:
		r.error(reply.fault.err)
		return
	default:
		raw.body = raw.body[:len(raw.body)/2]
	}
	r.w.Header().Set("Content-Type", raw.contentType)
	r.w.WriteHeader(raw.status)
	r.write(raw.body)
	r.breakOff(reply.fault)
}

func (r responder) stream(events []string, reply Reply) {
	if last := len(events) - 1; events[last] == "" {
		events = events[:last]
	}
	if n := reply.fault.after; reply.fault.kind != noFault {
		if n < 0 {
			n += len(events)
		}
		events = events[:max(0, min(n, len(events)-1))]
	}
	for i, event := range events {
		r.write(event)
		if i == 0 {
			r.ping(reply.pings, reply.pingEvery)
		}
	}
	r.breakOff(reply.fault)
}

func (r responder) ping(n int, wait time.Duration) {
	for range n {
		r.flush()
		select {
		case <-time.After(wait):
			r.write(event("ping", fields{}))
		case <-r.ctx.Done():
			return
		}
	}
}

func (r responder) breakOff(fault streamFault) {
	switch fault.kind {
	case faultError:
		r.write("event: error\ndata: " + fault.err.body(r.id) + "\n\n")
	case faultStall:
		r.flush()
		<-r.ctx.Done()
	case faultDrop:
		r.flush()
		panic(http.ErrAbortHandler)
	}
}

// write and flush ignore errors: a client is free to hang up.
func (r responder) write(text string) { _, _ = io.WriteString(r.w, text) }

func (r responder) flush() { _ = http.NewResponseController(r.w).Flush() }
