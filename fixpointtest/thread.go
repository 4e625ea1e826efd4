package fixpointtest

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

const threadLife = 5 * time.Minute

// A thread is a conversation up to one reply, which can be continued once.
type thread struct {
	request *request
	reply   []Block
	made    time.Time
	state   threadState
}

type threadState int

const (
	threadOpen threadState = iota
	threadInFlight
	threadContinued
)

func (r *request) continuesThread() bool { return r.top["thread"].Get("type").Str == "continue" }

// joinThread puts the stored conversation before the messages of a request that
// continues a thread.
func (s *Server) joinThread(r *request) *apiError {
	if !r.has("thread") {
		return nil
	}
	if err := checkThreadRequest(r); err != nil || !r.continuesThread() {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id := r.top["thread"].Get("previous_message_id").Str
	t := s.threads[id]
	if t == nil || s.now().Sub(t.made) >= threadLife {
		return apiError{status: http.StatusNotFound, message: "thread: no thread ends in " + id}.withCode("thread_not_found").asRoutine()
	}
	if err := t.admit(r); err != nil {
		return err.asRoutine()
	}
	t.state, r.thread = threadInFlight, t
	r.top["system"], r.top["tools"] = t.request.top["system"], t.request.top["tools"]
	r.readSetup()
	history := t.history()
	for _, message := range r.Messages {
		history = appendMerged(history, message)
	}
	r.Messages, r.prompt = history, nil
	return nil
}

func checkThreadRequest(r *request) *apiError {
	if !r.continuesThread() && r.top["thread"].Get("type").Str != "create" {
		return invalid("thread.type: Input should be 'create' or 'continue'")
	}
	for _, edit := range r.top["context_management"].Get("edits").Array() {
		if keep := edit.Get("keep"); keep.Str != "all" && keep.Get("type").Str != "all" {
			err := invalid("thread: a thread cannot be used with context_management").withCode("thread_unsupported_request")
			err.details["unsupported"] = []string{"context_management"}
			return err.asRoutine()
		}
	}
	for _, field := range []string{"system", "tools"} {
		if _, ok := r.top[field]; ok && r.continuesThread() {
			return invalid("%s: must be omitted when continuing a thread", field)
		}
	}
	return nil
}

func (t *thread) admit(r *request) *apiError {
	switch t.state {
	case threadInFlight:
		return invalid("thread: this message is being continued by another request").withCode("thread_continue_in_flight")
	case threadContinued:
		return invalid("thread: this message has already been continued").withCode("thread_already_continued")
	}
	before := t.request.fingerprint()
	for field, value := range r.fingerprint() {
		if value != before[field] {
			return invalid("thread: %s differs from the thread's first request", field).withCode("thread_fingerprint_mismatch")
		}
	}
	return nil
}

// fingerprint returns the settings that may not change along a thread.
func (r *request) fingerprint() map[string]string {
	settings := map[string]string{
		"anthropic-beta":   strings.Join(slices.Compact(slices.Sorted(slices.Values(r.Betas))), ","),
		"container.skills": canonical(r.top["container"].Get("skills")),
		"fallbacks":        encode(r.has("fallbacks")),
	}
	for _, field := range []string{"model", "tool_choice", "thinking", "output_config", "context_management", "mcp_servers", "cache_control"} {
		settings[field] = canonical(r.top[field])
	}
	return settings
}

// history returns a copy of the conversation without its spent cache markers.
func (t *thread) history() []Message {
	history := slices.Clone(t.request.Messages)
	for i := range history {
		history[i].Content = slices.Clone(history[i].Content)
		for j, block := range history[i].Content {
			if strings.Contains(block.JSON, `"cache_control"`) {
				history[i].Content[j].JSON = without(block.JSON, "cache_control")
			}
		}
	}
	content := slices.DeleteFunc(slices.Clone(t.reply), Block.isBlank)
	if len(content) == 0 {
		return history
	}
	return appendMerged(history, Message{"assistant", content})
}

// leaveThread ends a request's hold on the thread that it continues.
func (s *Server) leaveThread(r *request, state threadState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.thread != nil {
		r.thread.state, r.thread = state, nil
	}
}

// canBeContinued reports whether a whole reply leaves its thread usable.
func (m *message) canBeContinued() bool {
	content := Message{Content: m.content}
	cutCall := m.stop == "max_tokens" && len(content.blocks("tool_use")) > 0
	return m.stop != "refusal" && !cutCall && len(content.blocks("fallback")) == 0
}
