package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fixpoint/fixpoint/internal/atomicfile"
	"github.com/fixpoint/fixpoint/internal/event"
	"github.com/fixpoint/fixpoint/internal/journal"
	"github.com/fixpoint/fixpoint/internal/loop"
	"github.com/fixpoint/fixpoint/internal/sandbox"
	"github.com/fixpoint/fixpoint/internal/term"
	"github.com/fixpoint/fixpoint/internal/verdict"
	"github.com/fixpoint/fixpoint/internal/workflow"
	"github.com/fixpoint/fixpoint/internal/workspace"
)

func (j Job) isWorkflow() bool { return j.Workflow != "" || j.Kind == journal.WorkflowRun }

// completeWorkflow reads and checks the script, unless the model is to write one.
func (j *Job) completeWorkflow() (err error) {
	j.Kind, j.Goal.Task = journal.WorkflowRun, cmp.Or(j.Goal.Task, j.Workflow)
	switch script := j.Script; {
	case script.Concurrency < 1 || script.Concurrency > workflow.MaxConcurrency:
		return refusef("concurrency must be from 1 to %d, not %d", workflow.MaxConcurrency, script.Concurrency)
	case script.Pilot < 0:
		return refusef("pilot must be a number of items, or 0 for none, not %d", script.Pilot)
	case j.Workflow == "":
		return nil
	}
	if j.Script.Source, err = workflow.Load(j.scriptPath()); err == nil {
		err = workflow.Check(context.Background(), j.Workflow, j.Script.Source)
	}
	if err != nil {
		return Refusal{err}
	}
	j.Script.Digest = digest(j.Script.Source)
	return nil
}

func (j Job) scriptPath() string {
	if filepath.IsAbs(j.Workflow) {
		return j.Workflow
	}
	return filepath.Join(j.Dir, j.Workflow)
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// wholeScript returns the script as it was written. One that was stored with a
// secret masked would take other steps than it did before.
func (j Job) wholeScript() (workflow.Script, error) {
	script := j.Script
	if digest(script.Source) != script.Digest {
		if script.Source, _ = workflow.Load(j.scriptPath()); digest(script.Source) != script.Digest {
			return script, fmt.Errorf("a secret in %s was not stored, and the file has changed since; put it back as it was, and pass secrets in environment variables", j.Workflow)
		}
	}
	return script, nil
}

// workflowBegun records the files that a workflow found, in a git repository.
type workflowBegun struct {
	Tree workspace.Tree `json:"tree"`
}

func (workflowBegun) Kind() event.Kind { return "workflow_start" }

// A flow is a session that runs a workflow.
type flow struct {
	*session
	note string
	// files is nil outside a git repository, where there can be no goals.
	files *workspace.Workspace
	start workspace.Tree
}

func (s *session) runWorkflow(ctx context.Context, how Resume) (stop journal.Stop, err error) {
	f := &flow{session: s, note: how.Note}
	if err := f.open(ctx); err != nil {
		return stop, err
	}
	if s.job.Script.Source == "" {
		if err := f.plan(ctx); err != nil {
			return stop, err
		}
	}
	runner := &workflow.Runner{
		Name: filepath.Base(s.job.Workflow), Event: s.job.Event, Journal: s.Journal, Lease: s.lease,
		Budget: workflow.Cost{USD: s.job.Goal.MaxBudgetUSD, Tokens: s.job.Goal.MaxBudgetTokens},
		Do:     f.do, Afford: s.afford, Approver: s.Approver, Mask: s.mask.Mask, Progress: s.Progress,
	}
	if runner.Script, err = s.job.wholeScript(); err != nil {
		return stop, err
	}
	ending, err := runner.Run(ctx)
	if err != nil {
		return stop, err
	}
	stop = journal.Stop{Outcome: ending.Outcome, Reason: ending.Reason, Text: ending.Text}
	if !stop.Outcome.Succeeded() {
		return stop, nil
	}
	return f.concludeScript(ctx, stop, ending.Merged)
}

// open makes the workflow's own directory ready.
func (f *flow) open(ctx context.Context) error {
	run, err := f.lease.Run(ctx)
	if err != nil {
		return err
	}
	// The script must see the same payload on every pass, so it sees the stored one.
	stored, err := JobOf(run)
	if err != nil {
		return err
	}
	f.job.Event, f.dir = stored.Event, f.job.Dir
	f.sandbox = sync.OnceValues(func() (*sandbox.Sandbox, error) { return f.openSandbox(f.dir) })
	if err := f.writeEvent(); err != nil || !CanBranch(ctx, f.job.Dir) {
		return err
	}
	for e, err := range f.Journal.Events(ctx, f.runID, journal.EventFilter{Kinds: []event.Kind{workflowBegun{}.Kind()}, Limit: 1}) {
		var begun workflowBegun
		if err == nil {
			begun, err = event.Decode[workflowBegun](e)
		}
		if f.start = begun.Tree; err != nil {
			return err
		}
	}
	if f.job.Goal.Worktree {
		if err := f.openWorktree(ctx); err != nil {
			return err
		}
	}
	if f.files, err = workspace.Open(ctx, workspace.Options{Dir: f.dir, StateDir: f.StateDir, Run: f.runID, Exclude: storeFiles()}); err != nil || f.start != "" {
		return err
	}
	if f.start, err = f.files.Snapshot(ctx); err != nil {
		return err
	}
	return f.lease.Append(ctx, event.Scope{}, workflowBegun{f.start})
}

func (f *flow) openWorktree(ctx context.Context) (err error) {
	path := worktreePath(f.StateDir, f.runID)
	ready := f.start != "" && exists(path)
	if f.dir, err = workspace.AddWorktree(ctx, f.job.Dir, path, f.branch()); err != nil || ready {
		return err
	}
	if err := carry(f.job.Dir, f.dir, f.job.Carry); err != nil {
		return fmt.Errorf("cannot copy the changed files into the worktree: %w", err)
	}
	return f.setUp(ctx)
}

// plan has the model write the script, which is shown, saved where no sandboxed
// command can change it, and stored with the run.
func (f *flow) plan(ctx context.Context) error {
	run, err := f.lease.Run(ctx)
	if err != nil {
		return err
	}
	planner := f.job.maker()
	planner.name = event.Planner
	defer f.Progress.Wait("planning")()
	// Each stretch of work asks afresh, or a resume would be given the same unfit answers.
	ask := f.asker(ctx, planner, fmt.Sprintf("plan-%d", run.Updated.UnixMilli()))
	source, err := workflow.Plan(ctx, ask, f.mask.Mask(f.job.Goal.Task))
	if err != nil {
		return fmt.Errorf("no script was planned: %w", err)
	}
	path := filepath.Join(f.StateDir, "plans", f.runID+".js")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, []byte(source))); err != nil {
		return err
	}
	f.Progress.Line(term.Plain, "%s", source)
	f.Progress.Line(term.Bold, "the script is saved as %s; its commands are sandboxed", path)
	f.job.Workflow, f.job.Script.Source, f.job.Script.Digest = path, source, digest(source)
	f.unmasked.Delete(f.runID)
	spec, _, err := f.job.encode()
	if err != nil {
		return err
	}
	return f.lease.SetSpec(ctx, spec)
}

// concludeScript judges what the script changed outside its goals, and delivers.
func (f *flow) concludeScript(ctx context.Context, stop journal.Stop, merged []string) (journal.Stop, error) {
	changed, err := f.changedFiles(ctx)
	if err != nil {
		return stop, err
	}
	if changed {
		failure, err := f.runChecks(ctx, f.job.Goal.Checks, f.job.Project.Sandbox.Checks)
		if failure != "" || err != nil {
			stop.Outcome, stop.Reason = verdict.NeedsDecision, "the script changed files, and "+failure
			return stop, err
		}
	}
	if changed && stop.Outcome == verdict.Converged {
		stop.Outcome, stop.Reason = verdict.Claimed, stop.Reason+"; no goal proves the files that the script itself changed"
	}
	if f.job.Goal.Worktree && len(merged) > 1 && stop.Outcome == verdict.Converged {
		stop.Outcome, stop.Reason = verdict.Claimed, stop.Reason+"; no check has seen those branches together"
	}
	commit, err := f.gather(ctx, stop, changed, merged)
	if err != nil {
		return stop, err
	}
	delivery, err := f.deliveryState(ctx)
	if err != nil {
		return stop, err
	}
	return f.handOver(ctx, stop, commit, delivery)
}

// changedFiles compares the files with those at the start. The answer is
// journaled, since gathering branches for a delivery changes them too.
func (f *flow) changedFiles(ctx context.Context) (bool, error) {
	if f.files == nil {
		return false, nil
	}
	for e, err := range f.Journal.Events(ctx, f.runID, journal.EventFilter{Kinds: []event.Kind{workflowEnded{}.Kind()}, Limit: 1}) {
		var ended workflowEnded
		if err == nil {
			ended, err = event.Decode[workflowEnded](e)
		}
		return ended.Changed, err
	}
	now, err := f.files.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	return now != f.start, f.lease.Append(ctx, event.Scope{}, workflowEnded{now != f.start})
}

// workflowEnded records whether a script changed files of its own directory.
type workflowEnded struct {
	Changed bool `json:"changed"`
}

func (workflowEnded) Kind() event.Kind { return "workflow_end" }

// gather puts all the work of a workflow in a worktree on its branch, and returns
// the commit, or "" if there is no work.
func (f *flow) gather(ctx context.Context, stop journal.Stop, changed bool, merged []string) (string, error) {
	if !f.job.Goal.Worktree || !changed && len(merged) == 0 {
		return "", nil
	}
	message := f.commitMessage(stop)
	if _, err := workspace.Commit(ctx, f.dir, message, nil); err != nil {
		return "", err
	}
	for _, branch := range merged {
		if err := workspace.Merge(ctx, f.dir, branch); errors.Is(err, workspace.ErrConflict) {
			return "", &loop.Halt{Outcome: verdict.NeedsDecision, Reason: fmt.Sprintf("%v; merge it by hand in %s, and resume", err, f.dir)}
		} else if err != nil {
			return "", err
		}
	}
	return workspace.Commit(ctx, f.dir, message, nil)
}

// do performs one of a script's steps, in a session of its own.
func (f *flow) do(ctx context.Context, step workflow.Step) (workflow.Result, error) {
	engine := &Engine{Journal: f.Journal, StateDir: f.StateDir, Progress: f.Progress, Approver: f.Approver, Checkout: f.Checkout}
	if step.Label != "" {
		engine.Progress = f.Progress.Named(step.Label)
	}
	own := &flow{note: f.note, session: &session{
		Engine: engine, runID: f.runID, job: f.job, lease: f.lease, mask: f.mask, dir: f.dir, eventFile: f.eventFile, sandbox: f.sandbox,
	}}
	defer own.close()
	perform := map[workflow.Op]func(context.Context, workflow.Step) (workflow.Result, error){
		workflow.Agent: own.agentStep, workflow.Shell: own.shellStep, workflow.Goal: own.goalStep, workflow.Merge: own.mergeStep,
	}[step.Op]
	if perform == nil {
		return workflow.Result{}, fmt.Errorf("a script has no step named %q", step.Op)
	}
	result, err := perform(ctx, step)
	if err != nil && ctx.Err() == nil && !errors.As(err, new(*loop.Halt)) {
		result.Error, err = f.mask.Mask(err.Error()), nil
	}
	return result, err
}

// readOptions fills a struct from a step's options, and refuses any that it has no field for.
func readOptions[T any](step workflow.Step, options json.RawMessage, into *T, known string) error {
	decoder := json.NewDecoder(bytes.NewReader(options))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the option %s of %s() cannot be a value of type %s", wrong.Field, step.Op, wrong.Value)
	} else if err != nil {
		return fmt.Errorf("%s() takes the options %s: %s", step.Op, known, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
