package loop

import (
	"context"
	"slices"

	"github.com/fixpoint/fixpoint/internal/verdict"
	"github.com/fixpoint/fixpoint/internal/workspace"
)

// newTests says what tests the maker has written.
type newTests struct {
	any   bool
	added []string // files that are new, and hold nothing but tests
}

// oldCodeNewTests returns the starting code with the maker's tests on it.
func (a *assessment) oldCodeNewTests(ctx context.Context) (workspace.Tree, newTests, error) {
	var tests newTests
	changes, err := a.Workspace.Changes(ctx, a.Base, a.now)
	if err != nil || len(changes) == 0 {
		return a.now, tests, err
	}
	g, err := a.guardOf(ctx, a.Base)
	if err != nil {
		return "", tests, err
	}
	var versions []version
	for _, path := range a.ByProducts.without(paths(changes)) {
		old, now, err := a.readBoth(ctx, path)
		if err != nil {
			return "", tests, err
		}
		content, hasTests := g.OldCodeNewTests(path, old, now)
		tests.any = tests.any || hasTests
		if unchanged := newVersion(path, content, now).fromBase; !unchanged {
			versions = append(versions, newVersion(path, content, old))
		} else if hasTests && old == nil {
			tests.added = append(tests.added, path)
		}
	}
	tree, err := a.withVersions(ctx, a.now, a.Base, versions)
	return tree, tests, err
}

// prove looks for proof where nothing failed at the start: tests that fail on
// the starting code and pass now.
func (a *assessment) prove(ctx context.Context) error {
	checks := slices.DeleteFunc(a.checks(), func(c check) bool { return c.kind != verdict.PlainCheck })
	if len(checks) == 0 || a.History.Records[0].Repairable() {
		return nil
	}
	tree, tests, err := a.oldCodeNewTests(ctx)
	if err != nil || !tests.any || tree == a.now {
		return err
	}
	a.swapped = true
	return a.trial(ctx, a.now, tree, func() error {
		for i, c := range checks {
			onOldCode, err := a.runCheck(ctx, c)
			if err != nil {
				return err
			}
			if onOldCode.failed() && a.showsNewTest(c, onOldCode, a.results[i]) {
				a.NewTestsFailedBefore = true
				break
			}
		}
		return nil
	})
}

// showsNewTest tells a failing test from a test file that merely does not
// compile against the old code, where the runner's output can tell.
func (a *assessment) showsNewTest(c check, onOldCode, onNewCode result) bool {
	if onNewCode.report.Runner == "" || onOldCode.report.Failed > 0 {
		return true
	}
	return onNewCode.report.Passed > a.History.baseline(c).Passed
}
