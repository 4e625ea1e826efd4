package fixpoint

import "time"

// A RunOption changes one run.
type RunOption func(*runOptions)

type runOptions struct {
	conversation *Conversation
	attachments  Content
	budget       Budget
	listen       func(Event)
	id           string
	answer       any
	decisions    []Decision
	parent       *Run // whose tool this run is
}

// WithConversation continues a conversation, which is not changed. Calls that it
// left pending run if the prompt is empty. A new prompt tells the model that they
// were not run, except those decided on through [WithDecisions].
//
// If the Store already holds the run, the stored conversation is used instead.
func WithConversation(c *Conversation) RunOption {
	return func(o *runOptions) { o.conversation = c }
}

// WithAttachments puts images, documents or more text before the prompt. One that
// the API refuses ends the run with its error, and the conversation can go on without it.
func WithAttachments(blocks ...Block) RunOption {
	return func(o *runOptions) { o.attachments = append(o.attachments, blocks...) }
}

// A Budget caps a run, and the runners that it uses as tools. Zero is no cap.
//
// It is checked before each request, so the last reply can go past USD or
// Tokens. With a Store it covers the whole run, with what was spent before a
// resume: pass the same Budget again, not what is left of it.
type Budget struct {
	// USD needs a price for the model; see [Runner.Prices].
	USD float64
	// Tokens caps Usage.Total, which includes cache reads.
	Tokens int64
	// Time also interrupts a request or a tool. Time spent parked does not count.
	Time time.Duration
}

// WithBudget ends the run with [ErrBudget] once the budget is spent.
func WithBudget(b Budget) RunOption { return func(o *runOptions) { o.budget = b } }

// WithEvents calls listen with each [Event], one at a time. The run waits for it.
func WithEvents(listen func(Event)) RunOption { return func(o *runOptions) { o.listen = listen } }

// WithRunID names the run in [Runner.Store]. If the Store has that run, then the
// same prompt, or an empty one, resumes it, or returns its result without a
// request if it had finished. Any other prompt continues its conversation.
func WithRunID(id string) RunOption { return func(o *runOptions) { o.id = id } }

// WithAnswer makes the model answer in JSON that fits T, whose schema is inferred
// as for [NewTool], and stores it in answer. An answer that does not fit is asked
// for twice more, each a turn, and then the run ends with [ErrInvalidAnswer].
func WithAnswer[T any](answer *T) RunOption { return func(o *runOptions) { o.answer = answer } }

// WithDecisions answers the approvals for which the conversation was parked.
func WithDecisions(decisions ...Decision) RunOption {
	return func(o *runOptions) { o.decisions = append(o.decisions, decisions...) }
}
