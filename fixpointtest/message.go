package fixpointtest

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// message is a scripted reply, completed for one request.
type message struct {
	id, model, stop string
	content         []Block
	partial         map[int]string // cut-off input, by block index
	container       fields
	usage           fields
	dropped         []fields
}

// compose gives the reply's blocks their ids and signatures.
func compose(reply Reply, r *request) *message {
	m := &message{id: newID("msg"), model: r.Model, stop: reply.stop, partial: map[int]string{}}
	for i, raw := range reply.blocks {
		if cut := gjson.Get(raw, partialInput); cut.Exists() {
			m.partial[i] = cut.Str
			raw = without(raw, partialInput)
			if gjson.Valid(cut.Str) && gjson.Parse(cut.Str).IsObject() {
				raw = with(raw, "input", json.RawMessage(cut.Str))
			}
		}
		if r.has("compaction") && parseBlock(raw).isSummary() && !gjson.Get(raw, "signature").Exists() {
			raw = with(raw, "signature", signaturePrefix+digest(parseBlock(raw).Text))
		}
		m.content = append(m.content, withID(parseBlock(raw)))
	}
	sign(m.content, r)
	m.dropped = r.dropped
	if slices.ContainsFunc(m.content, Block.isProgrammatic) {
		m.container = fields{"id": r.container(), "expires_at": time.Now().Add(5 * time.Minute).UTC().Format(time.RFC3339)}
		if r.container() == "" {
			m.container["id"] = newID("container")
		}
	}
	if m.stop == "" {
		m.stop = m.naturalStop()
	}
	return m
}

func withID(block Block) Block {
	prefix := map[string]string{"tool_use": "toolu", "server_tool_use": "srvtoolu", "mcp_tool_use": "mcptoolu"}[block.Type]
	if prefix == "" || block.get("id").Exists() {
		return block
	}
	return parseBlock(with(block.JSON, "id", newID(prefix)))
}

// newID is random, so that a conversation can move from one server to another.
func newID(prefix string) string {
	return prefix + "_01" + rand.Text()[:22]
}

func (m *message) naturalStop() string {
	switch {
	case len(m.partial) > 0:
		return "max_tokens"
	case len(Message{Content: m.content}.blocks("tool_use")) > 0:
		return "tool_use"
	case len(m.content) == 1 && m.content[0].Type == "compaction":
		return "compaction"
	}
	return "end_turn"
}

// envelope returns the message as it is before any content.
func (m *message) envelope() fields {
	envelope := fields{
		"id": m.id, "type": "message", "role": "assistant", "model": m.model,
		"content": []string{}, "stop_reason": nil, "stop_sequence": nil, "usage": m.usage,
	}
	if m.dropped != nil {
		envelope["input_transformations"] = m.dropped
	}
	return envelope
}

// ending returns the fields that a stream sends in message_delta.
func (m *message) ending() fields {
	end := fields{"stop_reason": m.stop, "stop_sequence": nil}
	if m.stop == "refusal" {
		end["stop_details"] = fields{"type": "refusal", "category": nil, "explanation": nil}
	}
	if m.container != nil {
		end["container"] = m.container
	}
	return end
}

func (m *message) json() string {
	whole := m.envelope()
	maps.Copy(whole, m.ending())
	content := []json.RawMessage{}
	for _, block := range m.content {
		content = append(content, json.RawMessage(block.JSON))
	}
	whole["content"] = content
	return encode(whole)
}

// container returns the id of the container that the request names.
func (r *request) container() string {
	if id := r.top["container"].Str; id != "" {
		return id
	}
	return r.top["container"].Get("id").Str
}

// with sets one key of a JSON object. sjson fails only on an empty or wildcard path.
func with(object, key string, value any) string {
	out, _ := sjson.SetRaw(object, key, encode(value))
	return out
}

func without(object, key string) string {
	out, _ := sjson.Delete(object, key)
	return out
}
