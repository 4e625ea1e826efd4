package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"io"

	"github.com/fixpoint/fixpoint/internal/event"
)

// Export writes a run as JSON Lines: one of type "run", then one of type "event" for each event.
func (j *Journal) Export(ctx context.Context, w io.Writer, run Run) error {
	type runLine struct {
		Type string `json:"type"`
		Run
		Spec json.RawMessage `json:"spec,omitempty"`
	}
	type eventLine struct {
		Type string `json:"type"`
		Run  string `json:"run"`
		event.Event
	}
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(runLine{"run", run, run.Spec}); err != nil {
		return err
	}
	for e, err := range j.Events(ctx, run.ID, EventFilter{}) {
		if err == nil {
			err = encoder.Encode(eventLine{"event", run.ID, e})
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
