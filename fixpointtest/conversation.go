package fixpointtest

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxCallName = 200

// checkPairs matches every call with one result at the head of the next message.
func checkPairs(r *request) *apiError {
	var calls []string
	for i, message := range r.Messages {
		if err := checkResults(i, message, calls); err != nil {
			return err
		}
		calls = nil
		for j, block := range message.Content {
			if block.Type != "tool_use" {
				continue
			}
			if message.Role != "assistant" {
				return invalid("messages.%d.content.%d: `tool_use` blocks can only be in `assistant` messages", i, j)
			}
			if slices.Contains(calls, block.ID) {
				return invalid("messages.%d.content.%d: `tool_use` ids must be unique", i, j)
			}
			calls = append(calls, block.ID)
		}
	}
	return checkResults(len(r.Messages), Message{}, calls)
}

// checkResults checks message i against the calls in the message before it.
func checkResults(i int, message Message, calls []string) *apiError {
	open, answered, leading := slices.Clone(calls), map[string]bool{}, true
	for j, block := range message.Content {
		switch {
		case block.Type != "tool_result":
			leading = false
			continue
		case message.Role != "user" || !slices.Contains(calls, block.ID):
			return invalid("messages.%d.content.%d: unexpected `tool_use_id` found in `tool_result` blocks: %s. "+
				"Each `tool_result` block must have a corresponding `tool_use` block in the previous message.", i, j, block.ID)
		case answered[block.ID]:
			return invalid("messages.%d.content.%d: each tool_use must have a single result. Found multiple `tool_result` blocks with id: %s", i, j, block.ID)
		case leading:
			open = slices.DeleteFunc(open, func(id string) bool { return id == block.ID })
		}
		answered[block.ID] = true
	}
	if len(open) > 0 {
		return invalid("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s. "+
			"Each `tool_use` block must have a corresponding `tool_result` block in the next message.", i-1, strings.Join(open, ", "))
	}
	return nil
}

// checkContent refuses empty and misplaced content.
func checkContent(r *request) *apiError {
	if r.emptyMessage >= 0 {
		return invalid("messages.%d: all messages must have non-empty content except for the optional final assistant message", r.emptyMessage)
	}
	for _, part := range r.parts() {
		if err := r.checkPart(part); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) checkPart(p part) *apiError {
	switch {
	case p.Type == "text" && p.Text == "":
		return invalid("%s: text content blocks must be non-empty", p.path)
	case p.isBlank():
		return invalid("%s: text content blocks must contain non-whitespace text", p.path)
	case p.Type == "text" && p.role == "user" && r.isCurrentVersion() && p.get("citations.#").Int() > 0:
		return invalid("%s.citations: citations are not permitted on user text", p.path)
	case p.Type == "document" && p.role == "assistant" && r.isCurrentVersion():
		return invalid("%s: `document` blocks are not permitted in `assistant` messages", p.path)
	case p.isThinking() && p.role != "assistant":
		return invalid("%s: `%s` blocks can only be in `assistant` messages", p.path, p.Type)
	case p.Type == "compaction" && p.get("content").Raw == `""`:
		return invalid("%s.compaction.content: content cannot be empty", p.path)
	case p.Type == "tool_result":
		return r.checkResultContent(p)
	}
	return nil
}

func (r *request) checkResultContent(result part) *apiError {
	content := result.get("content")
	if content.Exists() && !content.IsArray() && !strings.HasPrefix(content.Raw, `"`) {
		return invalid("%s.tool_result.content: Input should be a valid string or list", result.path)
	}
	if result.IsError && content.Str == "" && content.Get("#").Int() == 0 {
		return invalid("%s.tool_result: content cannot be empty if `is_error` is true", result.path)
	}
	for _, inner := range result.inner() {
		if !oneOf(inner.Type, "text", "image", "document", "search_result", "tool_reference", "browser_state") {
			return invalid("%s: Input tag '%s' found using 'type' does not match any of the expected tags", inner.path, inner.Type)
		}
		if result.IsError && inner.Type != "text" {
			return invalid("%s.tool_result: all content must be type `text` if `is_error` is true", result.path)
		}
		if err := r.checkPart(inner); err != nil {
			return err
		}
	}
	return nil
}

// checkCalls checks the id, name and input of each call, and its result's toolset.
func checkCalls(r *request) *apiError {
	toolsets := map[string]string{}
	for _, p := range r.parts() {
		switch p.Type {
		case "server_tool_use":
			if id, ok := strings.CutPrefix(p.ID, "srvtoolu_"); !ok || !isName(id, "_") {
				return invalid("%s.server_tool_use.id: String should match pattern '^srvtoolu_[a-zA-Z0-9_]+$'", p.path)
			}
		case "tool_use":
			toolsets[p.ID] = p.get("toolset_name").Str
			if err := checkCall(p); err != nil {
				return err
			}
		case "tool_result":
			if p.get("toolset_name").Str != toolsets[p.ID] {
				return invalid("%s.tool_result.toolset_name: must match the toolset_name of its `tool_use` block", p.path)
			}
		}
	}
	return nil
}

func checkCall(call part) *apiError {
	switch {
	case !isName(call.ID, "_-"):
		return invalid("%s.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", call.path)
	case !strings.HasPrefix(call.Input, "{"):
		return invalid("%s.tool_use.input: Input should be a valid dictionary", call.path)
	case call.Name == "" || utf8.RuneCountInString(call.Name) > maxCallName:
		return invalid("%s.tool_use.name: String should have 1 to %d characters", call.path, maxCallName)
	}
	return nil
}

// isName reports whether text is one or more ASCII letters, digits and marks.
func isName(text, marks string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(marks, c)
	})
}

// lastExchange returns the index of the last assistant message, that message,
// and the blocks that follow it.
func (r *request) lastExchange() (index int, assistant Message, answer []Block) {
	for index = len(r.Messages) - 1; index >= 0; index-- {
		if r.Messages[index].Role == "assistant" {
			return index, r.Messages[index], answer
		}
		if r.Messages[index].Role == "user" {
			answer = slices.Concat(r.Messages[index].Content, answer)
		}
	}
	return index, Message{}, answer
}

func isNotResult(block Block) bool { return block.Type != "tool_result" }

// checkServerCalls checks a request that leaves a server tool's call pending.
func checkServerCalls(r *request) *apiError {
	index, assistant, answer := r.lastExchange()
	for _, call := range assistant.Content {
		isItsResult := func(block Block) bool { return block.ID == call.ID && !block.isServerCall() }
		if !call.isServerCall() || slices.ContainsFunc(assistant.Content, isItsResult) {
			continue
		}
		if slices.ContainsFunc(answer, isNotResult) {
			return invalid("messages.%d: `%s` tool use with id `%s` was found without a corresponding `%s_tool_result` block", index, call.Name, call.ID, call.Name)
		}
		// Code execution calls itself bash_code_execution and the like, and a tool
		// with allowed_callers implies it.
		defines := func(tool string) bool { return tool != "" && strings.HasSuffix(call.Name, tool) }
		implied := slices.ContainsFunc(assistant.Content, Block.isProgrammatic)
		if call.Type == "server_tool_use" && !implied && !slices.ContainsFunc(r.Tools, defines) {
			return invalid("messages.%d: `%s` is pending, but no `%s` tool was provided", index, call.ID, call.Name)
		}
	}
	return nil
}

// checkProgrammaticResults checks the answer to calls made from code execution.
func checkProgrammaticResults(r *request) *apiError {
	index, assistant, answer := r.lastExchange()
	if !slices.ContainsFunc(assistant.Content, Block.isProgrammatic) {
		return nil
	}
	if r.container() == "" {
		return invalid("container_id is required when there are pending tool uses generated by code execution with tools.")
	}
	isNotText := func(inner part) bool { return inner.Type != "text" }
	for _, block := range answer {
		if isNotResult(block) || slices.ContainsFunc(part{Block: block}.inner(), isNotText) {
			return invalid("messages.%d: the answer to calls from code execution must hold only `tool_result` blocks of text", index+1)
		}
	}
	return nil
}

func checkSystemRole(r *request) *apiError {
	for i, message := range r.Messages {
		switch {
		case message.Role != "system":
		case r.model.has(noSystemRole):
			return invalid("messages.%d: role 'system' is not supported on this model", i)
		case len(message.Content) == 0:
		case i == 0 || r.Messages[i-1].Role != "user" && !strings.HasSuffix(r.Messages[i-1].last().Type, "_tool_result"):
			return invalid("messages.%d: a `system` message must follow a `user` message or a server tool result", i)
		case i+1 < len(r.Messages) && r.Messages[i+1].Role != "assistant":
			return invalid("messages.%d: a `system` message must be last or precede an `assistant` message", i)
		}
	}
	return nil
}

// last returns the message's final block, or a zero one.
func (m Message) last() Block {
	if len(m.Content) == 0 {
		return Block{}
	}
	return m.Content[len(m.Content)-1]
}

// checkPrefill checks a request that ends on an assistant message, unless it
// resumes a paused turn.
func (s *Server) checkPrefill(r *request) *apiError {
	index, assistant, _ := r.lastExchange()
	last := assistant.last()
	if index < len(r.Messages)-1 || r.has("compaction") || last.Type == "" || last.Type == "compaction" || slices.ContainsFunc(assistant.Content, Block.isServerCall) {
		return nil
	}
	if _, paused := s.paused.Load(last.Text); paused {
		return nil
	}
	if r.model.has(noPrefill) {
		return invalid("This model does not support assistant message prefill. The conversation must end with a user message.")
	}
	if last.Type == "text" && strings.TrimRightFunc(last.Text, unicode.IsSpace) != last.Text {
		return invalid("messages: final assistant content cannot end with trailing whitespace")
	}
	return nil
}
