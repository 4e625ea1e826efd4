package fixpointtest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"
)

// A ruleCase is a request, and a fragment of its refusal or "" if it is valid.
type ruleCase struct{ name, body, want string }

func runCases(t *testing.T, cases []ruleCase, header ...string) {
	t.Helper()
	server := Config{AllowRefusals: true}.NewServer(t, Text("ok").Forever())
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { expect(t, server, c.body, c.want, header...) })
	}
}

func round(pairs ...string) string {
	return set(chat(`"Hi"`, list(call("a")), list(result("a"))), pairs...)
}

const (
	theCall   = "messages.1.content.0"
	theResult = "messages.2.content.0"
	haiku     = `"claude-haiku-4-5"`
)

func TestPairingRules(t *testing.T) {
	const unanswered = "messages.1: `tool_use` ids were found without `tool_result` blocks immediately after: a"
	runCases(t, []ruleCase{
		{"result without content", round(), ""},
		{"results out of order, then text", chat(`"Hi"`, list(call("a"), call("b")), list(result("b"), result("a"), text("go"))), ""},
		{"results in two messages", set(chat(`"Hi"`, list(call("a"), call("b")), list(result("a"))), "messages.3", turn("user", list(result("b")))), ""},
		{"assistant first", hello("messages", list(turn("assistant", `"Hi"`), turn("user", `"Hi"`))), ""},
		{"unanswered call", chat(`"Hi"`, list(call("a")), `"Well?"`), unanswered},
		{"ends on a call", chat(`"Hi"`, list(call("a"))), unanswered},
		{"text before result", chat(`"Hi"`, list(call("a")), list(text("x"), result("a"))), unanswered},
		{"orphaned result", round("messages.2.content.1", result("b")), "messages.2.content.1: unexpected `tool_use_id`"},
		{"two results", round("messages.2.content.1", result("a")), "each tool_use must have a single result"},
		{"repeated id", round("messages.1.content.1", call("a")), "ids must be unique"},
		{"call by the user", chat(list(call("a"))), "can only be in `assistant`"},
		{"bad id", chat(`"Hi"`, list(call("a.b")), list(result("a.b"))), "String should match pattern"},
		{"input not an object", round(theCall+".input", `"{}"`), "Input should be a valid dictionary"},
		{"input missing", without(round(), theCall+".input"), "input: Field required"},
		{"empty name", round(theCall+".name", `""`), "1 to 200 characters"},
		{"toolset dropped", round(theCall+".toolset_name", `"s"`), "toolset_name"},
		{"toolset kept", round(theCall+".toolset_name", `"s"`, theResult+".toolset_name", `"s"`), ""},
	})
}

func TestContentRules(t *testing.T) {
	const document = `{"type":"document","source":{"type":"text","media_type":"text/plain","data":"x"}}`
	runCases(t, []ruleCase{
		{"empty text", chat(list(text(""))), "text content blocks must be non-empty"},
		{"empty text in a result", round(theResult+".content", list(text(""))), "must be non-empty"},
		{"empty system block", hello("system", list(text(""))), "system.0: text content"},
		{"blank text", chat(`" \n"`), "must contain non-whitespace text"},
		{"empty message", chat(`"Hi"`, `[]`, `"Hi"`), "messages.1: all messages must have non-empty content"},
		{"empty final assistant message", chat(`"Hi"`, `[]`), ""},
		{"error without content", round(theResult+".is_error", "true", theResult+".content", `""`), "content cannot be empty if `is_error` is true"},
		{"error with an image", round(theResult+".is_error", "true", theResult+".content", list(picture(1, 1))), "all content must be type `text`"},
		{"result is an object", round(theResult+".content", `{"a":1}`), "valid string or list"},
		{"call in a result", round(theResult+".content", list(call("b"))), "Input tag 'tool_use'"},
		{"prefill", chat(`"Hi"`, `"Well"`), "does not support assistant message prefill"},
		{"prefill on an older model", set(chat(`"Hi"`, `"Well"`), "model", haiku), ""},
		{"prefill ends in space", set(chat(`"Hi"`, `"Well "`), "model", haiku), "cannot end with trailing whitespace"},
		{"unknown block", chat(`[{"type":"video"}]`), "Input tag 'video'"},
		{"unknown field in a block", round(theCall+".index", "0"), "tool_use.index: Extra inputs"},
		{"assistant document", chat(`"Hi"`, list(document), `"Hi"`), "`document` blocks are not permitted"},
		{"user citations", chat(list(set(text("x"), "citations", `[{}]`))), "citations are not permitted"},
		{"user thinking", chat(`[{"type":"thinking","thinking":"","signature":"s"}]`), "can only be in `assistant`"},
	})
}

func TestSystemRoleRules(t *testing.T) {
	system, user := turn("system", `"Be brief"`), turn("user", `"Hi"`)
	runCases(t, []ruleCase{
		{"last", hello("messages.1", system), ""},
		{"first", hello("messages", list(system, user)), "must follow a `user` message"},
		{"before a user", hello("messages", list(user, system, user)), "must be last or precede"},
		{"between call and result", round("messages.2", system, "messages.3", turn("user", list(result("a")))), "immediately after"},
		{"unsupported", hello("messages.1", system, "model", `"claude-sonnet-5"`), "role 'system' is not supported on this model"},
		{"unknown role", hello("messages.0.role", `"tool"`), "messages.0.role"},
	})
}

func TestServerCallRules(t *testing.T) {
	const search = `{"type":"server_tool_use","id":"srvtoolu_1","name":"web_search","input":{}}`
	pending := round("messages.1.content.1", search, "tools", `[{"type":"web_search_20250305","name":"web_search"}]`)
	fromCode := round(theCall+".caller", `{"type":"code_execution_20260120","tool_id":"srvtoolu_1"}`, "container", `"c"`)
	runCases(t, []ruleCase{
		{"pending", pending, ""},
		{"paused", without(without(pending, "messages.2"), theCall), ""},
		{"text while pending", set(pending, "messages.2.content.1", text("x")), "was found without a corresponding"},
		{"tool gone while pending", without(pending, "tools"), "tool was provided"},
		{"bad server id", set(pending, "messages.1.content.1.id", `"x"`), "^srvtoolu_"},
		{"programmatic", fromCode, ""},
		{"no container", without(fromCode, "container"), "container_id is required"},
		{"programmatic with text", set(fromCode, "messages.2.content.1", text("x")), "only `tool_result` blocks"},
		{"programmatic with an image", set(fromCode, theResult+".content", list(picture(1, 1))), "blocks of text"},
		{"marker on a programmatic result", set(fromCode, theResult, marked(result("a"), "5m")), "cache_control cannot be set"},
	})
}

func TestBodyRules(t *testing.T) {
	runCases(t, []ruleCase{
		{"not JSON", `{"model":`, "not valid JSON"},
		{"not UTF-8", chat("\"\xff\""), "not valid JSON"},
		{"lone high surrogate", chat(`"\ud83d"`), "no low surrogate in string"},
		{"lone low surrogate", chat(`"\ude00\n"`), "surrogate"},
		{"pair and escaped backslash", chat(`"\ud83d\ude00 \\ud83d"`), ""},
		{"no model", without(hello(), "model"), "model: Field required"},
		{"no max_tokens", without(hello(), "max_tokens"), "max_tokens: Field required"},
		{"unknown field", hello("seed", "1"), "seed: Extra inputs are not permitted"},
		{"unknown setting", hello("metadata.team", "1"), "metadata.team: Extra inputs"},
		{"no messages", chat(), "at least one message"},
		{"too many messages", hello("messages", repeated(turn("user", `"x"`), maxMessages+1)), "at most 100000"},
		{"negative max_tokens", hello("max_tokens", "-1"), "max_tokens: Input should be"},
		{"max_tokens past the model's", hello("max_tokens", "64001", "model", `"claude-haiku-4-5-20251001"`), "64001 > 64000"},
		{"long user id", hello("metadata.user_id", encode(strings.Repeat("x", 513))), "at most 512"},
		{"warm-up", hello("max_tokens", "0"), ""},
		{"streamed warm-up", hello("max_tokens", "0", "stream", "true"), "max_tokens: 0 cannot"},
		{"past the window", set(chat(encode(strings.Repeat("word", 200_001))), "model", haiku), "prompt is too long: 200001 tokens > 200000 maximum"},
		{"misspelt model", hello("model", `"claude-opsu-5"`), "model: claude-opsu-5"},
		{"another endpoint's model", hello("model", `"llama"`), ""},
		{"sampling", hello("temperature", "1", "model", haiku), "temperature"},
	})
	if err := checkBody(make([]byte, maxBody+1)); err == nil || err.status != http.StatusRequestEntityTooLarge {
		t.Errorf("oversized body: %v", err)
	}
}

func TestHeaderRules(t *testing.T) {
	runCases(t, []ruleCase{{"no version", hello(), "anthropic-version"}}, "anthropic-version", "")
	runCases(t, []ruleCase{{"no key", hello(), "x-api-key"}}, "x-api-key", "")
	runCases(t, []ruleCase{{"unknown beta", hello(), "`magic-2026` for the `anthropic-beta`"}}, "anthropic-beta", "magic-2026")
	runCases(t, []ruleCase{
		{"sampling on an older model", hello("temperature", "0.5", "model", haiku), ""},
		{"default sampling", hello("temperature", "1"), ""},
		{"sampling on a newer model", hello("top_k", "5"), "top_k"},
		{"user citations under the old version", chat(list(set(text("x"), "citations", `[{}]`))), ""},
	}, "anthropic-version", firstVersion)
}

func TestBetaRules(t *testing.T) {
	compact := hello("context_management.edits", `[{"type":"compact_20260112"}]`)
	summary := func(content string) string { return chat(`"Hi"`, `[{"type":"compaction","content":`+content+`}]`) }
	runCases(t, []ruleCase{
		{"field without its beta", compact, "context_management: Extra inputs are not permitted"},
		{"block without its beta", summary(`"s"`), "Input tag 'compaction'"},
		{"setting without its beta", hello("thinking", `{"type":"adaptive","block_binding":{}}`), "thinking.block_binding: Extra inputs"},
	})
	runCases(t, []ruleCase{{"edit without its beta", compact, "Input tag 'compact_20260112'"}}, "anthropic-beta", "context-management-2025-06-27")
	runCases(t, []ruleCase{
		{"compaction", compact, ""},
		{"low trigger", set(compact, "context_management.edits.0.trigger.value", "49999"), "50000"},
		{"model without compaction", set(compact, "model", `"claude-opus-4-5"`), "not supported on this model"},
		{"thinking cleared second", set(compact, "context_management.edits.1.type", `"clear_thinking_20251015"`), "must be the first edit"},
		{"both kinds", set(compact, "compaction.type", `"summarize"`), "compaction: cannot be used"},
		{"resumed after compaction", summary(`"s"`), ""},
		{"failed compaction", summary("null"), ""},
		{"empty summary", summary(`""`), "content cannot be empty"},
		{"binding with thinking off", hello("model", haiku, "thinking", `{"type":"disabled","block_binding":{}}`), "block_binding"},
	}, "anthropic-beta", strings.Join(knownBetas(), ","))
}

func TestThinkingAndToolChoiceRules(t *testing.T) {
	thinks := func(model, kind string, pairs ...string) string {
		return set(hello("model", `"claude-`+model+`"`, "thinking.type", encode(kind)), pairs...)
	}
	const budget = "thinking.budget_tokens"
	runCases(t, []ruleCase{
		{"adaptive", thinks("fable-5-2", "adaptive"), ""},
		{"always on", thinks("mythos-5-1", "disabled"), `"thinking.type.disabled" is not supported`},
		{"manual on a newer model", thinks("opus-4-7", "enabled", budget, "1024"), `"thinking.type.enabled" is not supported`},
		{"between tools", thinks("sonnet-5-5", "between_tools"), ""},
		{"adaptive on an older model", thinks("haiku-4-5", "adaptive"), "adaptive thinking is not supported"},
		{"manual", thinks("haiku-4-5", "enabled", budget, "1024"), ""},
		{"small budget", thinks("haiku-4-5", "enabled", budget, "1023"), "1024"},
		{"budget at max_tokens", thinks("haiku-4-5", "enabled", budget, "2048"), "must be greater than"},
		{"off at high effort", thinks("opus-5", "disabled", "output_config.effort", `"max"`), "at effort level 'max'"},
		{"forced on the newest", hello("tool_choice.type", `"any"`), `type "tool" and "any" are not supported for this model`},
		{"forced", thinks("opus-4-6", "adaptive", "tool_choice.type", `"any"`, "tools", list(tool("t"))), ""},
		{"forced with manual thinking", thinks("opus-4-6", "enabled", budget, "1024", "tool_choice.type", `"any"`), "Thinking may not be enabled"},
		{"unknown tool forced", hello("model", haiku, "tool_choice", `{"type":"tool","name":"x"}`), "Tool 'x' not found"},
		{"unknown choice", hello("tool_choice.type", `"required"`), "tool_choice.type"},
	})
}

func TestToolRules(t *testing.T) {
	one := func(pairs ...string) string { return hello("tools", list(set(tool("t"), pairs...))) }
	const fromCode = `["code_execution_20260120"]`
	runCases(t, []ruleCase{
		{"older draft and a look-ahead", one("input_schema.$schema", `"http://json-schema.org/draft-07/schema#"`, "input_schema.properties.a.pattern", `"(?=a)"`), ""},
		{"bad name", one("name", `"a.b"`), "tools.0.custom.name: String should match pattern"},
		{"long name", one("name", encode(strings.Repeat("a", 129))), "String should match pattern"},
		{"one name twice", hello("tools", list(tool("web_search"), `{"type":"web_search_20250305","name":"web_search"}`)), "Tool names must be unique"},
		{"no schema", hello("tools", `[{"name":"t"}]`), "tools.0.custom.input_schema: Field required"},
		{"not an object", one("input_schema.type", `"string"`), "Input should be 'object'"},
		{"root union", one("input_schema.anyOf", `[{"required":["a"]}]`), "does not support oneOf, allOf, or anyOf at the top level"},
		{"nested union", one("input_schema.properties.a.oneOf", `[{"type":"string"}]`), ""},
		{"odd key", one("input_schema.properties", `{"ids[]":{}}`), "Property keys should match pattern"},
		{"invalid schema", one("input_schema.properties.a.required", "true"), "JSON schema is invalid"},
		{"good example", one("input_schema.required", `["a"]`, "input_examples", `[{"a":1}]`), ""},
		{"bad example", one("input_schema.required", `["a"]`, "input_examples", `[{}]`), "input_examples.0"},
		{"all deferred", one("defer_loading", "true"), "All tools have defer_loading"},
		{"unknown field", one("parameters", "{}"), "parameters: Extra inputs"},
		{"programmatic and strict", one("allowed_callers", fromCode, "strict", "true"), "cannot be strict"},
		{"programmatic and recursive", one("allowed_callers", fromCode, "input_schema.properties.a.$ref", `"#"`), "Circular $ref detected"},
	})
}

func TestStrictRules(t *testing.T) {
	const closed = `{"type":"object","additionalProperties":false}`
	strict := func(name, schema string) string { return set(tool(name), "strict", "true", "input_schema", schema) }
	property := func(schema string, pairs ...string) string {
		return hello("tools", list(strict("t", set(set(closed, "properties.a", schema), pairs...))))
	}
	many := func(n int, schema string) string {
		object := closed
		for i := range n {
			object = set(object, fmt.Sprintf("properties.p%d", i), schema)
		}
		return hello("output_config.format", set(`{"type":"json_schema"}`, "schema", object))
	}
	var tools []string
	for i := range 21 {
		tools = append(tools, strict(fmt.Sprint("t", i), closed))
	}
	runCases(t, []ruleCase{
		{"allowed features", property(`{"anyOf":[{"$ref":"#/$defs/b"},{"type":"array","minItems":1,"items":{"$ref":"#/$defs/b"}}]}`,
			"$defs.b", `{"type":"string","format":"uuid","pattern":"^a{1,3}$","enum":["a"]}`), ""},
		{"property named like a keyword", property("{}", "properties.minimum", `{"type":"number"}`), ""},
		{"open object", property(`{"type":"object"}`), "'additionalProperties' must be explicitly set to false"},
		{"recursion", property(`{"$ref":"#/$defs/b"}`, "$defs.b", `{"items":{"$ref":"#/$defs/b"}}`), "recursive"},
		{"oneOf", property(`{"oneOf":[{}]}`), "'oneOf'"},
		{"bound", property(`{"items":{"minimum":1}}`), "'minimum'"},
		{"length in a definition", property("{}", "$defs.b.maxLength", "1"), "'maxLength'"},
		{"anyOf beside type", property(`{"type":"string","anyOf":[{}]}`), "'anyOf'"},
		{"conflicting allOf", property(`{"allOf":[{"type":"string"},{"type":"number"}]}`), "'allOf'"},
		{"nested allOf", property(`{"allOf":[{"anyOf":[{}]},{}]}`), "'allOf'"},
		{"external reference", property(`{"$ref":"https://example.com/s"}`), "external"},
		{"minItems", property(`{"minItems":2}`), "'minItems'"},
		{"format", property(`{"format":"byte"}`), "format 'byte'"},
		{"compound enum", property(`{"enum":[[1]]}`), "scalar"},
		{"look-ahead", property(`{"pattern":"(?=a)"}`), "'pattern'"},
		{"word boundary", property(`{"pattern":"\\ba"}`), "'pattern'"},
		{"24 optional", many(24, "{}"), ""},
		{"25 optional", many(25, "{}"), "too many optional"},
		{"17 unions", many(17, `{"type":["string","null"]}`), "union types"},
		{"20 tools", hello("tools", list(tools[:20]...)), ""},
		{"21 tools", hello("tools", list(tools...)), "Too many strict tools"},
	})
}

func TestCacheMarkerRules(t *testing.T) {
	short, long := marked(text("x"), "5m"), marked(text("x"), "1h")
	const top = `{"type":"ephemeral"}`
	runCases(t, []ruleCase{
		{"four", chat(list(long, short, short, short)), ""},
		{"five", chat(repeated(short, 5)), "maximum of 4 blocks with cache_control"},
		{"four and the top level", set(chat(repeated(short, 4)), "cache_control", top), "Found 5"},
		{"five inside a result", round(theResult+".content", repeated(short, 5)), "Found 5"},
		{"long after short", set(chat(list(long)), "system", list(short)), "must not come after"},
		{"top level differs", set(chat(list(long)), "cache_control", top), "top-level ttl differs"},
		{"unknown lifetime", chat(list(marked(text("x"), "2h"))), "'5m' or '1h'"},
		{"on thinking", chat(`"Hi"`, list(marked(`{"type":"thinking","thinking":"","signature":"s"}`, "5m")), `"Hi"`), "cache_control"},
	})
}

func imageBlock(mediaType string, data []byte) string {
	return encode(fields{"type": "image", "source": fields{"type": "base64", "media_type": mediaType, "data": base64.StdEncoding.EncodeToString(data)}})
}

func picture(width, height int) string {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return imageBlock("image/png", file.Bytes())
}

func TestImageRules(t *testing.T) {
	webp := func(width string) string {
		return chat(list(imageBlock("image/webp", []byte("RIFF\x16\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x00\x00\x00\x00"+width+"\x00\x00\x00\x00"))))
	}
	runCases(t, []ruleCase{
		{"largest", chat(list(picture(1, 8000))), ""},
		{"too tall, in a result", round(theResult+".content", list(picture(1, 8001))), "image_dimensions_too_large"},
		{"WebP", webp("\x3f\x1f"), ""},
		{"wide WebP", webp("\x40\x1f"), "8000 pixels"},
		{"twenty", chat(repeated(picture(2001, 1), 20)), ""},
		{"twenty-one", chat(repeated(picture(2001, 1), 21)), "2000 pixels"},
		{"too many", set(chat(repeated(picture(1, 1), 101)), "model", haiku), "101 > 100"},
		{"other format", chat(list(imageBlock("image/bmp", nil))), "media_type"},
		{"wrong type", chat(list(set(picture(1, 1), "source.media_type", `"image/jpeg"`))), "does not match"},
		{"too heavy", chat(list(imageBlock("image/png", make([]byte, 8<<20)))), "exceeds 10 MB"},
	})
}

func FuzzValidate(f *testing.F) {
	f.Add(round("tools", list(set(tool("t"), "strict", "true", "input_schema.properties.a.$ref", `"#/$defs/a"`))))
	f.Add(chat(`"\ud83d\ude00"`, `[{"type":"thinking","thinking":"","signature":"fixpointtest.a.b.c"}]`, list(picture(1, 1))))
	f.Add(hello("system", `[{"type":"compaction","content":"s"}]`, "cache_control.type", `"ephemeral"`))
	server := Start()
	f.Cleanup(server.Close)
	header := http.Header{"X-Api-Key": {"dummy"}, "Anthropic-Version": {currentVersion}, "Anthropic-Beta": knownBetas()}
	f.Fuzz(func(t *testing.T, body string) {
		if checkBody([]byte(body)) != nil {
			return
		}
		r := parseRequest(header, body)
		if server.validate(r) != nil {
			return
		}
		if prefixes := r.prefixes(); len(prefixes) > 0 && prefixes[len(prefixes)-1].tokens != r.tokens() {
			t.Errorf("the cache and the window count %s differently", body)
		}
	})
}
