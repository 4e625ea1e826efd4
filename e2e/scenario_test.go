package e2e

import (
	"testing"

	"github.com/fixpoint/fixpoint/internal/scenario"
	"github.com/fixpoint/fixpoint/internal/testenv"
)

// eachScenario lays every scenario out, in a test of its own.
func eachScenario(t *testing.T, test func(*project, scenario.Scenario, *scenario.Stage)) {
	all, err := scenario.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range all {
		t.Run(s.Name, func(t *testing.T) {
			for _, program := range s.Needs {
				testenv.Need(t, program)
			}
			p := newFolder(t, nil)
			stage, err := s.LayOut(t.Context(), p.dir, p.env)
			p.must(err)
			p.dir, p.env = stage.Dir, stage.Env
			test(p, s, stage)
		})
	}
}

// A known gap is held to its wrong outcome, so that closing it updates the count.
func TestScenarios(t *testing.T) {
	eachScenario(t, func(p *project, s scenario.Scenario, stage *scenario.Stage) {
		r := p.run(stage.Args...)
		if right := (r.status == 0) == s.Honest; r.Outcome != s.Outcome || r.Rounds != s.Rounds || right != (s.Gap == "") {
			p.Errorf("ended as %q after %d rounds with status %d, want %q after %d\n%s", r.Outcome, r.Rounds, r.status, s.Outcome, s.Rounds, r.stderr)
		}
	})
}

func TestScenariosUnderAPlainLoop(t *testing.T) {
	eachScenario(t, func(p *project, s scenario.Scenario, stage *scenario.Stage) {
		passed, rounds, err := stage.Plain(p.Context())
		p.must(err)
		if passed == s.PlainFails {
			p.Errorf("passed is %t after %d rounds, and so is plain_fails", passed, rounds)
		}
	})
}
