package fixpointtest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A part is a tool, a system block or a message's block, with its place.
type part struct {
	Block
	role, path string
	message    int // index of its message; -1 for tools and the system prompt
}

// The roles of the parts that come before the messages.
const (
	roleTools        = "tools"
	roleSystemPrompt = "system prompt"
)

const (
	bytesPerToken = 4
	imageTokens   = 1500
)

// parts returns the prompt in the order in which the model reads it.
func (r *request) parts() []part {
	if r.prompt != nil {
		return r.prompt
	}
	for i, tool := range r.top["tools"].Array() {
		block := Block{Name: tool.Get("name").Str, JSON: tool.Raw}
		path := fmt.Sprintf("tools.%d.%s", i, toolType(tool))
		r.prompt = append(r.prompt, part{block, roleTools, path, -1})
	}
	for i, block := range parseContent(r.top["system"]) {
		r.prompt = append(r.prompt, part{block, roleSystemPrompt, fmt.Sprintf("system.%d", i), -1})
	}
	for i, message := range r.Messages {
		for j, block := range message.Content {
			r.prompt = append(r.prompt, part{block, message.Role, fmt.Sprintf("messages.%d.content.%d", i, j), i})
		}
	}
	return r.prompt
}

// readParts leaves out the messages that a compaction block has replaced.
func (r *request) readParts() []part {
	parts := r.parts()
	for i, p := range slices.Backward(parts) {
		if p.isSummary() {
			first := slices.IndexFunc(parts, func(p part) bool { return p.message >= 0 })
			return slices.Concat(parts[:max(first, 0)], parts[i:])
		}
	}
	return parts
}

func (b Block) isSummary() bool { return b.Type == "compaction" && b.Text != "" }

func (p part) isDeferred() bool { return p.role == roleTools && p.get("defer_loading").Bool() }

// inner returns the blocks inside a tool result.
func (p part) inner() []part {
	if p.Type != "tool_result" {
		return nil
	}
	content := p.get("content")
	if !content.IsArray() {
		return nil
	}
	var parts []part
	for i, block := range parseContent(content) {
		parts = append(parts, part{block, p.role, p.path + ".content." + strconv.Itoa(i), p.message})
	}
	return parts
}

// tokens estimates the size of the prompt.
func (r *request) tokens() (total int) {
	for _, p := range r.readParts() {
		total += p.tokens()
	}
	return total
}

func (p part) tokens() (total int) {
	switch {
	case p.isDeferred():
		return 0
	case p.Type == "image" || p.Type == "document" && p.get("source.type").Str != "text":
		return imageTokens
	case p.Type == "tool_use":
		return estimate(p.Name + p.Input)
	case p.Type == "tool_result" && p.inner() != nil:
		for _, inner := range p.inner() {
			total += inner.tokens()
		}
		return total
	case oneOf(p.Type, "text", "thinking", "tool_result", "compaction"):
		return estimate(p.Text)
	}
	return estimate(canonical(gjson.Parse(p.JSON)))
}

func estimate(text string) int { return (len(text) + bytesPerToken - 1) / bytesPerToken }

// meaning returns the part without what the model cannot see: spacing, key order,
// cache markers and fields that are set to their defaults.
func (p part) meaning() string {
	members := gjson.Parse(p.JSON).Map()
	maps.DeleteFunc(members, func(key string, value gjson.Result) bool {
		return oneOf(value.Raw, "null", "false", "[]") || key == "caller" && value.Get("type").Str == "direct"
	})
	return p.role + canonicalObject(members)
}

// canonical returns equal text for equal JSON values, less their cache markers.
func canonical(value gjson.Result) string {
	switch {
	case value.IsObject():
		return canonicalObject(value.Map())
	case value.IsArray():
		var items []string
		for _, item := range value.Array() {
			items = append(items, canonical(item))
		}
		return "[" + strings.Join(items, ",") + "]"
	case value.Type == gjson.String:
		return strconv.Itoa(len(value.Str)) + `"` + value.Str
	case value.Type == gjson.Null:
		return "null"
	}
	return value.Raw
}

func canonicalObject(members map[string]gjson.Result) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if key != "cache_control" || members[key].Get("type").Str != "ephemeral" {
			pairs = append(pairs, strconv.Quote(key)+":"+canonical(members[key]))
		}
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// digest returns a short hash of a sequence of strings.
func digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
