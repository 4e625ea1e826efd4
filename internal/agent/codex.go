package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fixpoint/fixpoint/internal/event"
)

func askCodex(ctx context.Context, req Request) (reply Reply, worked bool, err error) {
	schema, past, err := req.parse()
	if err != nil {
		return Reply{}, false, err
	}
	// A project's top-level model is for its Claude agents.
	if strings.HasPrefix(req.Model, "claude-") {
		req.Model = ""
	}
	var schemaPath string
	if schema != nil && schema.isObject() && isClosed(schema.document) {
		if schemaPath, err = writeSchema(req.Schema); err != nil {
			return Reply{}, false, err
		}
		defer os.Remove(schemaPath)
	} else if schema != nil {
		req.Prompt = askInWords(req.Prompt, req.Schema)
	}
	stream := &codexStream{call: newCall(req), session: past}
	exitCode, err := stream.runEvents(ctx, codexArgs(req, past, schemaPath), stream.handle)
	if stream.worked && !stream.completed {
		stream.spend(event.Spend{}) // something, but Codex does not say how much
	}
	reply = Reply{Text: stream.text, Session: stream.session.String()}
	if err = cmp.Or(stream.spendErr, err, stream.failure(exitCode)); err == nil && schema != nil {
		reply.Text, err = schema.check(Codex, reply.Text)
	}
	return reply, stream.worked, err
}

func writeSchema(schema json.RawMessage) (path string, err error) {
	file, err := os.CreateTemp("", "fixpoint-schema-*.json")
	if err != nil {
		return "", fmt.Errorf("cannot write the answer's schema: %w", err)
	}
	_, err = file.Write(schema)
	if err = cmp.Or(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", fmt.Errorf("cannot write the answer's schema: %w", err)
	}
	return file.Name(), nil
}

// codexArgs puts the sandbox before "resume", after which Codex rejects it.
func codexArgs(req Request, past session, schemaPath string) []string {
	args := []string{Codex, "exec", "-s", "workspace-write", "--skip-git-repo-check"}
	if req.readOnly() {
		// The maker can edit AGENTS.md, so a judge is not given it.
		args = []string{Codex, "exec", "-c", "project_doc_max_bytes=0", "-s", "read-only", "--skip-git-repo-check"}
	}
	if req.Model != "" {
		args = append(args, "--model", req.Model)
	}
	if schemaPath != "" {
		args = append(args, "--output-schema", schemaPath)
	}
	if past.ID != "" {
		return append(args, "resume", "--json", past.ID, "-")
	}
	return append(args, "--json", "-")
}

type codexEvent struct {
	Type     string `json:"type"`
	ThreadID string `json:"thread_id"`
	Message  string `json:"message"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
	Item  codexItem `json:"item"`
	Usage struct {
		Input      int64 `json:"input_tokens"` // the cache's included
		CacheRead  int64 `json:"cached_input_tokens"`
		CacheWrite int64 `json:"cache_write_input_tokens"`
		Output     int64 `json:"output_tokens"` // reasoning included
	} `json:"usage"` // of the conversation
}

type codexItem struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Text    string `json:"text"`
	Message string `json:"message"`
	Command string `json:"command"`
	Changes []struct {
		Path string `json:"path"`
		Kind string `json:"kind"`
	} `json:"changes"`
}

// codexStream follows the output of one call of Codex.
type codexStream struct {
	*call
	session           session
	text              string
	stray             string // the last line that was not an event
	problem           string // the last error, which a completed turn clears
	declined          string
	worked, completed bool
}

func (s *codexStream) handle(line []byte) {
	var e codexEvent
	// A field of an unexpected type is skipped, and the rest is still decoded.
	_ = json.Unmarshal(line, &e)
	switch e.Type {
	case "":
		s.stray = cmp.Or(oneLine(string(line), maxLastWords), s.stray)
	case "thread.started":
		s.session.ID = e.ThreadID
	case "item.started":
		s.worked = true
		s.progress(e.Item.Command)
	case "item.completed":
		s.complete(e.Item)
	case "error", "turn.failed":
		s.problem, s.completed = cmp.Or(e.Error.Message, e.Message, e.Type), false
		s.progress(e.Message)
	case "turn.completed":
		s.problem, s.completed = "", true
		s.count(event.Usage{
			InputTokens:              e.Usage.Input - e.Usage.CacheRead - e.Usage.CacheWrite,
			OutputTokens:             e.Usage.Output,
			CacheReadInputTokens:     e.Usage.CacheRead,
			CacheCreationInputTokens: e.Usage.CacheWrite,
		})
	}
}

func (s *codexStream) complete(item codexItem) {
	if item.Type == "error" { // only a warning, unless the turn fails too
		s.progress(item.Message)
		return
	}
	s.worked = true
	if item.Status == "declined" {
		s.declined = cmp.Or(item.Command, item.Type)
	}
	if item.Type == "agent_message" {
		s.text = item.Text
		s.say(item.Text)
	}
	for _, change := range item.Changes {
		s.progress(change.Kind + " " + strings.TrimPrefix(change.Path, s.Dir+string(filepath.Separator)))
	}
}

// count reports what the conversation's total has grown by. Codex gives no price.
func (s *codexStream) count(total event.Usage) {
	usage := minus(total, s.session.Counted[Codex].Usage)
	s.session.Counted[Codex] = tally{Usage: total}
	s.spend(event.Spend{Model: cmp.Or(s.Model, Codex), Usage: usage, Turns: 1})
}

func (s *codexStream) failure(exitCode int) error {
	switch {
	case s.problem != "":
		return apiFailure(Codex, s.problem, 0, time.Time{})
	case exitCode != 0 || !s.completed:
		return s.exitError(Codex, exitCode, s.stray)
	case s.declined != "" && !s.readOnly():
		return fmt.Errorf("%w: %s; allow it in Codex's settings, or do that step yourself", ErrDenied, oneLine(s.declined, maxProgressLine))
	}
	return nil
}
