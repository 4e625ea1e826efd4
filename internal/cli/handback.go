package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/fixpoint/fixpoint/internal/dispatch"
	"github.com/fixpoint/fixpoint/internal/loop"
	"github.com/fixpoint/fixpoint/internal/term"
	"github.com/fixpoint/fixpoint/internal/verdict"
)

// These keep a hand-back within one screen.
const (
	shownRounds   = 6
	shownOutput   = 7
	shownFindings = 4
)

// A page writes cleaned lines that fit the terminal.
type page struct {
	out     io.Writer
	painter term.Painter
	width   int
}

func newPage(out io.Writer) page { return page{out, term.PainterFor(out), term.Width(out)} }

// say writes a line whole, however long.
func (p page) say(tone term.Tone, format string, args ...any) {
	fmt.Fprintln(p.out, p.painter.Paint(tone, term.Clean(fmt.Sprintf(format, args...))))
}

// item writes an indented line, cut to the width.
func (p page) item(tone term.Tone, text string) {
	fmt.Fprintln(p.out, "  "+p.painter.Paint(tone, term.OneLine(text, p.width-2)))
}

func outcomeTone(outcome verdict.Outcome) term.Tone {
	switch {
	case outcome.Succeeded():
		return term.Good
	case outcome == verdict.Failed:
		return term.Bad
	}
	return term.Warn
}

// writeHandBack tells how a run ended and what can be done about it, on one screen.
func writeHandBack(out io.Writer, story dispatch.Story) {
	p := newPage(out)
	p.headline(story)
	if !story.Run.Outcome.Succeeded() {
		p.rounds(story, shownRounds)
		p.items(story, shownOutput)
		p.obstacle(story, shownOutput)
	}
	p.findings(story, shownFindings)
	p.closing(story)
}

func (p page) headline(story dispatch.Story) {
	run := story.Run
	outcome := p.painter.Paint(outcomeTone(run.Outcome), string(run.Outcome))
	if run.Reason == "" {
		fmt.Fprintln(p.out, outcome)
		return
	}
	fmt.Fprintf(p.out, "%s: %s\n", outcome, term.OneLine(run.Reason, 600))
}

// rounds lists up to most rounds: the latest, and the best.
func (p page) rounds(story dispatch.Story, most int) {
	records := story.History.Records
	marked := story.Run.Outcome.HandedBack() && len(records) > 1
	var skipped bool
	for i, record := range records {
		best := marked && i == story.Best
		if i < len(records)-most+1 && !best && len(records) > most {
			if !skipped {
				p.item(term.Faint, "…")
			}
			skipped = true
			continue
		}
		if best {
			p.item(term.Bold, term.OneLine(record.Line(), p.width-10)+" (best)")
		} else {
			p.item(term.Plain, record.Line())
		}
	}
}

// obstacle shows what stands in the way, in up to most lines.
func (p page) obstacle(story dispatch.Story, most int) {
	for _, approval := range story.Pending {
		p.say(term.Bold, "Waiting for approval: %s", approval.Tool)
		p.say(term.Plain, "  %s", approval.Input)
	}
	if story.PutBack != "" {
		p.say(term.Bold, "The edit that was put back:")
		p.excerpt(patchChanges(story.PutBack), most+2, func(line string) string { return paintPatchLine(p.painter, line) })
		return
	}
	if failed, ok := story.Current.FirstFailure(); ok && len(story.Pending) == 0 {
		p.say(term.Bold, "Still failing: %s (%s)", term.OneLine(failed.Name(), 80), term.OneLine(failed.Summary, 120))
		p.excerpt(failed.Output, most, func(line string) string { return line })
	} else if judgement := story.Current.Judgement; judgement != nil && !judgement.Met {
		p.say(term.Plain, "The judge says: %s", term.OneLine(judgement.Reason, 3*p.width))
	}
}

// patchChanges keeps a patch's file names and changed lines.
func patchChanges(patch string) string {
	var kept strings.Builder
	for line := range strings.Lines(patch) {
		if name, ok := strings.CutPrefix(line, "diff --git a/"); ok {
			name, _, _ = strings.Cut(name, " b/")
			kept.WriteString("diff " + name + "\n")
		} else if (line[0] == '+' || line[0] == '-') && !strings.HasPrefix(line, "+++ ") && !strings.HasPrefix(line, "--- ") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (p page) excerpt(text string, most int, paint func(string) string) {
	var lines []string
	for line := range strings.Lines(text) {
		if line = term.OneLine(line, p.width-2); line != "" {
			lines = append(lines, line)
		}
	}
	for i, line := range lines {
		if i == most-1 && len(lines) > most {
			p.item(term.Faint, fmt.Sprintf("… and %s", verdict.Count(len(lines)-i, "more line")))
			break
		}
		fmt.Fprintln(p.out, "  "+paint(line))
	}
}

func (p page) findings(story dispatch.Story, most int) {
	var lines []string
	for _, state := range []verdict.FindingState{verdict.Undecided, verdict.Open, verdict.Proven, verdict.Reported} {
		for _, finding := range story.History.Review().With(state) {
			label := string(state)
			if state == verdict.Proven && story.Current.Green() {
				label = "proven, fixed"
			}
			lines = append(lines, label+": "+loop.DescribeFinding(finding))
		}
	}
	if len(lines) > 0 {
		p.say(term.Bold, "Review findings:")
		p.excerpt(strings.Join(lines, "\n"), most, func(line string) string { return line })
	}
}

// closing says where the files are, what it cost and what to type next.
func (p page) closing(story dispatch.Story) {
	run, history := story.Run, story.History
	if history.SetAside != "" {
		p.say(term.Plain, "The files are as in round %d. To get the last attempt back: %s", story.Current.N, loop.RestoreCommand(run.ID, history.SetAside, ""))
	}
	if lost := history.Lost(); len(lost) > 0 {
		p.say(term.Warn, "The maker deleted or overwrote work of yours that was not committed: %s. To get it back: fixpoint undo %s", verdict.List(lost), run.ID)
	}
	if story.Worktree != "" {
		p.say(term.Plain, "The work is in %s", story.Worktree)
	}
	if story.Workflow != nil {
		p.say(term.Faint, "run %s · %s", run.ID, spending(run))
	} else {
		p.say(term.Faint, "run %s · %s · %s", run.ID, verdict.Count(run.Rounds, "round"), spending(run))
	}
	for i, step := range story.Next() {
		fmt.Fprintf(p.out, "%s %s  %s\n", cmp.Or(map[int]string{0: "Next:"}[i], "  or:"), term.Clean(step.Command), p.painter.Paint(term.Faint, "# "+step.Why))
	}
}
