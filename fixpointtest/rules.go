package fixpointtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	maxBody     = 128 << 20
	maxMessages = 100_000
	maxUserID   = 512

	firstVersion   = "2023-06-01"
	currentVersion = "2026-10-21"
)

// A rule returns the API's error for a request that breaks it.
type rule func(*request) *apiError

func (r *request) check(rules ...rule) *apiError {
	for _, broken := range rules {
		if err := broken(r); err != nil {
			return err
		}
	}
	return nil
}

// validate applies every rule to the request, and joins it to its thread.
func (s *Server) validate(r *request) *apiError {
	if s.config.Lenient {
		return r.check(s.checkUnsupported, checkRequired, s.joinThread, checkPairs, checkContent)
	}
	return r.check(
		s.checkUnsupported, checkHeaders, checkRequired, checkFields, checkLimits, checkModel, checkSampling, s.joinThread,
		s.checkBlockFields, checkPairs, checkContent, checkCalls, checkServerCalls, checkProgrammaticResults,
		checkSystemRole, s.checkPrefill, checkImages, s.checkTools, checkStrict, checkThinking, checkToolChoice,
		checkSignatures, checkMarkers, checkEdits, checkOnDemandCompaction, checkWindow,
	)
}

// checkBody refuses what cannot be parsed.
func checkBody(body []byte) *apiError {
	switch {
	case len(body) > maxBody:
		return &apiError{status: http.StatusRequestEntityTooLarge, message: "Request exceeds the maximum allowed number of bytes."}
	case !utf8.Valid(body):
		return invalid("The request body is not valid JSON: invalid UTF-8")
	case !json.Valid(body):
		return invalid("The request body is not valid JSON")
	case hasLoneSurrogate(string(body)):
		return invalid("The request body is not valid JSON: no low surrogate in string")
	}
	return nil
}

// hasLoneSurrogate takes valid JSON.
func hasLoneSurrogate(text string) bool {
	for {
		_, escape, found := strings.Cut(text, `\`)
		if !found {
			return false
		}
		text = escape[1:]
		if first := codeUnit(escape); utf16.IsSurrogate(first) {
			second, ok := strings.CutPrefix(escape[5:], `\`)
			if !ok || utf16.DecodeRune(first, codeUnit(second)) == utf8.RuneError {
				return true
			}
			text = second
		}
	}
}

// codeUnit decodes what follows a backslash if that is uXXXX, and is 0 otherwise.
func codeUnit(escape string) rune {
	if escape[0] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(escape[1:5], 16, 16)
	return rune(unit)
}

func checkHeaders(r *request) *apiError {
	if r.Header.Get("x-api-key") == "" && r.Header.Get("Authorization") == "" {
		return &apiError{status: http.StatusUnauthorized, message: "x-api-key header is required"}
	}
	if version := r.Header.Get("anthropic-version"); !oneOf(version, firstVersion, currentVersion) {
		return invalid("anthropic-version: %q is not a valid version", version)
	}
	for _, beta := range r.Betas {
		if !slices.Contains(knownBetas(), beta) {
			return unexpectedBeta(beta)
		}
	}
	return nil
}

func (r *request) isCurrentVersion() bool { return r.Header.Get("anthropic-version") == currentVersion }

// has reports whether a top-level field is present and not null.
func (r *request) has(field string) bool { return r.top[field].Type != gjson.Null }

func checkRequired(r *request) *apiError {
	for _, field := range []string{"model", "messages", "max_tokens"} {
		if !r.has(field) {
			return invalid("%s: Field required", field)
		}
	}
	if !r.top["messages"].IsArray() {
		return invalid("messages: Input should be a valid list")
	}
	return nil
}

func checkLimits(r *request) *apiError {
	switch count := r.top["messages"].Get("#").Int(); {
	case count == 0 && !r.continuesThread():
		return invalid("messages: at least one message is required")
	case count > maxMessages:
		return invalid("messages: List should have at most %d items", maxMessages)
	case r.top["max_tokens"].Raw != strconv.Itoa(r.MaxTokens) || r.MaxTokens < 0:
		return invalid("max_tokens: Input should be an integer greater than or equal to 0")
	case utf8.RuneCountInString(r.top["metadata"].Get("user_id").Str) > maxUserID:
		return invalid("metadata.user_id: String should have at most %d characters", maxUserID)
	case r.MaxTokens == 0 && (r.Stream || r.forcesTool() || r.outputSchema().Exists() || r.top["thinking"].Get("type").Str == "enabled"):
		return invalid("max_tokens: 0 cannot be used with streaming, manual thinking, an output format or a forced tool choice")
	}
	return nil
}

func (r *request) outputSchema() gjson.Result { return r.top["output_config"].Get("format.schema") }

// checkUnsupported poses as an endpoint without some fields and betas.
func (s *Server) checkUnsupported(r *request) *apiError {
	for _, name := range s.config.Unsupported {
		if path := r.findField(name); path == "thread" {
			return extraInput(path).withCode("thread_unsupported_request").asRoutine()
		} else if path != "" {
			return extraInput(path).asRoutine()
		}
		if slices.Contains(r.Betas, name) {
			return unexpectedBeta(name).asRoutine()
		}
	}
	return nil
}

// findField returns the path of the first field of that name, or "".
func (r *request) findField(name string) string {
	if _, ok := r.top[name]; ok {
		return name
	}
	for _, parent := range []string{"output_config", "thinking", "tool_choice"} {
		if r.top[parent].Get(name).Exists() {
			return parent + "." + name
		}
	}
	for _, part := range r.parts() {
		if part.get(name).Exists() {
			return part.path + "." + name
		}
	}
	return ""
}

func checkEdits(r *request) *apiError {
	for i, edit := range r.top["context_management"].Get("edits").Array() {
		kind, trigger := edit.Get("type").Str, edit.Get("trigger.value")
		switch betas, known := editBetas[kind]; {
		case !known || !r.hasBeta(betas):
			return invalid("context_management.edits.%d: Input tag '%s' does not match any of the expected tags", i, kind)
		case kind == "clear_thinking_20251015" && i > 0:
			return invalid("context_management.edits.%d: %s must be the first edit", i, kind)
		case kind == "compact_20260112" && trigger.Exists() && trigger.Int() < 50_000:
			return invalid("context_management.edits.%d.trigger.value: Input should be greater than or equal to 50000", i)
		case kind == "compact_20260112" && strings.HasPrefix(r.Model, "claude-opus-4-5"):
			return invalid("context_management.edits.%d: %s is not supported on this model", i, kind)
		}
	}
	return nil
}

func checkOnDemandCompaction(r *request) *apiError {
	if r.has("compaction") && (r.has("context_management") || r.has("stop_sequences") || r.has("thread") || r.forcesTool() || r.outputSchema().Exists()) {
		return invalid("compaction: cannot be used with context_management, stop_sequences, thread, a forced tool choice or an output format")
	}
	for i, message := range r.Messages {
		for j, block := range message.Content {
			if err := r.checkSummary(block, i == 0 && j == 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSummary checks a block of on-demand compaction, if it was signed here.
func (r *request) checkSummary(block Block, first bool) *apiError {
	if block.Type != "compaction" {
		return nil
	}
	switch seal, ours := strings.CutPrefix(block.get("signature").Str, signaturePrefix); {
	case !ours:
	case !r.hasBeta("compact-2026-09-04"):
		return invalid("messages: `compaction` blocks need the beta that produced them")
	case !first:
		return invalid("messages: a compaction block must come first, in place of what it summarises").withCode("compaction_block_misplaced")
	case seal != digest(block.Text):
		return invalid("messages.0.content.0: the compaction block does not match its signature").withCode("compaction_content_mismatch")
	}
	return nil
}
