package fixpoint

import (
	"context"
	"encoding/json"
)

// A Call is the model's request to run a tool.
type Call struct {
	ID   string
	Tool string
	Turn int
	// Input is a JSON object. A [Middleware] sees it before it is checked, and may replace it.
	Input json.RawMessage
	// NeedsApproval may be set by a [Middleware], to put this call before the [Approver].
	NeedsApproval bool
}

// A Handler answers a call. Its error goes to the model as an error result.
type Handler func(ctx context.Context, call *Call) (Content, error)

// Middleware wraps the handling of every call, those with an unknown tool or
// invalid input too. It can observe a call, change its input or result, or answer
// it without calling next.
//
// Within next come, in order: restoring masked values, checking the input,
// approval, the journal, and the tool under its time-out. The result is masked and
// cut afterwards. Middleware runs concurrently for parallel calls, must return
// once its context ends, and sees a parked call again when it is resumed.
type Middleware func(next Handler) Handler

type callKey struct{}

// callFrom returns the call that a context was made for, or an empty one.
func callFrom(ctx context.Context) *activeCall {
	if c, ok := ctx.Value(callKey{}).(*activeCall); ok {
		return c
	}
	return &activeCall{}
}

// IdempotencyKey returns a key that is unique to the call that ctx was made for,
// and the same if that call runs again after a resume. Pass it to services that
// deduplicate requests. Outside a call it returns "".
func IdempotencyKey(ctx context.Context) string {
	c := callFrom(ctx)
	if c.run == nil {
		return ""
	}
	return digest([]byte(c.run.state.ID), []byte(c.ID))
}
