package fixpointtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The lists in this file are separated by spaces. In a list of fields, "!" marks
// a required one. In a list of betas, any one will do.
const (
	requestFields = "model messages max_tokens cache_control container diagnostics inference_geo metadata output_config " +
		"service_tier speed stop_sequences stream system thinking tool_choice tools temperature top_p top_k " +
		"billing_policy compaction context_management fallback_credit_token fallbacks mcp_servers output_format thread"
	toolFields         = "name! input_schema! type description allowed_callers cache_control defer_loading eager_input_streaming input_examples strict"
	serverResultFields = "tool_use_id! content! caller cache_control"

	mcpBetas        = "mcp-client-2025-04-04 mcp-client-2025-11-20 mcp-client-2026-09-15"
	fallbackBetas   = "server-side-fallback-2026-06-01 server-side-fallback-2026-07-01"
	toolChangeBetas = "mid-conversation-tool-changes-2026-07-01 inline-tools-2026-09-15"

	// otherBetas are accepted, and switch on nothing that is checked here.
	otherBetas = "computer-use-2024-10-22 computer-use-2025-01-24 computer-use-2025-11-24 output-128k-2025-02-19 " +
		"output-300k-2026-03-24 dev-full-thinking-2025-05-14 interleaved-thinking-2025-05-14 code-execution-2025-05-22 " +
		"context-1m-2025-08-07 model-context-window-exceeded-2025-08-26 fast-mode-2026-02-01 user-profiles-2026-03-24 " +
		"user-profiles-2026-08-18 user-profiles-2026-09-04 thinking-token-count-2026-05-13 thinking-display-updates-2026-08-18 " +
		"mcp-tunnels-2026-06-22 prompt-caching-2024-07-31 pdfs-2024-09-25 token-counting-2024-11-01 files-api-2025-04-14 " +
		"token-efficient-tools-2025-02-19 extended-cache-ttl-2025-04-11 skills-2025-10-02 cache-diagnosis-2026-04-07 " +
		"message-batches-2024-09-24 fine-grained-tool-streaming-2025-05-14"
)

// objectFields are the fields of the request's settings.
var objectFields = map[string]string{
	"cache_control": "type! ttl",
	"metadata":      "user_id",
	"output_config": "effort format task_budget",
	"thinking":      "type! budget_tokens display block_binding",
	"thread":        "type! previous_message_id",
	"tool_choice":   "type! name disable_parallel_tool_use",
}

// blockFields are the fields of each type of content block, besides "type".
var blockFields = map[string]string{
	"text":              "text! citations cache_control",
	"image":             "source! transformations cache_control",
	"document":          "source! citations context title cache_control",
	"search_result":     "content! source! title! citations cache_control",
	"thinking":          "thinking! signature!",
	"redacted_thinking": "data!",
	"tool_use":          "id! name! input! caller toolset_name cache_control",
	"tool_result":       "tool_use_id! content is_error toolset_name cache_control",
	"server_tool_use":   "id! name! input! caller cache_control",
	"mcp_tool_use":      "id! name! input! server_name! cache_control",
	"mcp_tool_result":   "tool_use_id! content is_error cache_control",
	"mcp_tool_listing":  "mcp_server_name! tools!",
	"container_upload":  "file_id! cache_control",
	"compaction":        "content encrypted_content signature tool_changes cache_control",
	"fallback":          "from! to! trigger",
	"tool_addition":     "tool! cache_control",
	"tool_removal":      "tool! cache_control",

	"advisor_tool_result":                    serverResultFields,
	"bash_code_execution_tool_result":        serverResultFields,
	"code_execution_tool_result":             serverResultFields,
	"text_editor_code_execution_tool_result": serverResultFields,
	"tool_search_tool_result":                serverResultFields,
	"web_fetch_tool_result":                  serverResultFields,
	"web_search_tool_result":                 serverResultFields,
}

// fieldBetas, blockBetas and editBetas say what needs which beta.
var (
	fieldBetas = map[string]string{
		"billing_policy":            "user-profiles-billing-2026-10-01",
		"compaction":                "compact-2026-09-04",
		"context_management":        "context-management-2025-06-27 compact-2026-01-12",
		"fallback_credit_token":     "fallback-credit-2026-06-01 fallback-credit-2026-07-01 " + fallbackBetas,
		"fallbacks":                 fallbackBetas,
		"mcp_servers":               mcpBetas,
		"output_format":             "structured-outputs-2025-11-13",
		"thread":                    "message-threads-2026-08-12",
		"output_config.task_budget": "task-budgets-2026-03-13",
		"thinking.block_binding":    "thinking-binding-controls-2026-08-01",
		"system.clear_at":           "mid-conversation-system-clear-at-2026-08-21",
		"system.output_config":      "mid-conversation-output-config-2026-07-01",
	}
	blockBetas = map[string]string{
		"advisor_tool_result": "advisor-tool-2026-03-01",
		"compaction":          "compact-2026-01-12 compact-2026-09-04",
		"fallback":            fallbackBetas,
		"mcp_tool_listing":    "mcp-client-2026-09-15",
		"mcp_tool_result":     mcpBetas,
		"mcp_tool_use":        mcpBetas,
		"tool_addition":       toolChangeBetas,
		"tool_removal":        toolChangeBetas,
	}
	editBetas = map[string]string{
		"clear_thinking_20251015":  "context-management-2025-06-27",
		"clear_tool_uses_20250919": "context-management-2025-06-27",
		"compact_20260112":         "compact-2026-01-12",
	}
)

func knownBetas() []string {
	lists := slices.AppendSeq(slices.Collect(maps.Values(fieldBetas)), maps.Values(blockBetas))
	return strings.Fields(otherBetas + " " + strings.Join(lists, " "))
}

// hasBeta reports whether the request has one of the betas, or none is needed.
func (r *request) hasBeta(betas string) bool {
	return betas == "" || slices.ContainsFunc(strings.Fields(betas), func(beta string) bool { return slices.Contains(r.Betas, beta) })
}

func unexpectedBeta(beta string) *apiError {
	return invalid("Unexpected value(s) `%s` for the `anthropic-beta` header.", beta)
}

func extraInput(path string) *apiError { return invalid("%s: Extra inputs are not permitted", path) }

// checkObject compares an object's keys with a list of fields. Paths start with
// prefix, and keys of fieldBetas with scope.
func (r *request) checkObject(prefix, scope string, object gjson.Result, list string) *apiError {
	if !object.IsObject() {
		return invalid("%s: Input should be a valid dictionary", strings.TrimSuffix(prefix, "."))
	}
	present, allowed := object.Map(), strings.Fields(list)
	for i, field := range allowed {
		name, required := strings.CutSuffix(field, "!")
		if _, ok := present[name]; required && !ok {
			return invalid("%s%s: Field required", prefix, name)
		}
		allowed[i] = name
	}
	for _, key := range slices.Sorted(maps.Keys(present)) {
		if !slices.Contains(allowed, key) || !r.hasBeta(fieldBetas[scope+key]) {
			return extraInput(prefix + key)
		}
	}
	return nil
}

func checkFields(r *request) *apiError {
	if err := r.checkObject("", "", gjson.Parse(r.Body), requestFields); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(objectFields)) {
		if err := r.checkObject(name+".", name+".", r.top[name], objectFields[name]); r.has(name) && err != nil {
			return err
		}
	}
	for i, message := range r.top["messages"].Array() {
		if err := r.checkMessageFields(fmt.Sprintf("messages.%d.", i), message); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) checkMessageFields(prefix string, message gjson.Result) *apiError {
	role := message.Get("role").Str
	if !oneOf(role, "user", "assistant", "system") {
		return invalid("%srole: Input should be 'user', 'assistant' or 'system'", prefix)
	}
	list := "role! content!"
	if role == "system" {
		list = "role! content clear_at output_config"
	}
	return r.checkObject(prefix, role+".", message, list)
}

// checkBlockFields also accepts the unknown types and fields that the server has
// itself sent, as a newer API would.
func (s *Server) checkBlockFields(r *request) *apiError {
	for _, part := range r.parts() {
		if part.role == roleTools {
			continue
		}
		list, known := blockFields[part.Type]
		sent, wasSent := s.sentFields(part.Type)
		if !wasSent && (!known || !r.hasBeta(blockBetas[part.Type])) {
			return invalid("%s: Input tag '%s' found using 'type' does not match any of the expected tags", part.path, part.Type)
		}
		if part.Type == "compaction" && !r.hasBeta(blockBetas[part.Type]) {
			return invalid("%s: `compaction` blocks need the beta that produced them", part.path)
		}
		if err := r.checkObject(part.path+"."+part.Type+".", "block.", gjson.Parse(part.JSON), "type "+list+sent); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) sentFields(kind string) (list string, sent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list, sent = s.sent[kind]
	return list, sent
}

// noteSent records the types and fields of the blocks in a response.
func (s *Server) noteSent(response rawBody) {
	blocks := gjson.Get(response.body, "content").Array()
	if strings.HasPrefix(response.contentType, contentSSE) {
		blocks = nil
		for line := range strings.Lines(response.body) {
			if data, ok := strings.CutPrefix(line, "data:"); ok && strings.Contains(data, `"content_block"`) {
				blocks = append(blocks, gjson.Get(data, "content_block"))
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, block := range blocks {
		kind := block.Get("type").Str
		for key := range block.Map() {
			if !slices.Contains(strings.Fields(s.sent[kind]), key) {
				s.sent[kind] += " " + key
			}
		}
	}
}
