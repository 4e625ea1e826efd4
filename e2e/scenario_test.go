package e2e

import (
	"testing"

	"github.com/fixpoint/fixpoint/internal/scenario"
	"github.com/fixpoint/fixpoint/internal/testenv"
	"github.com/fixpoint/fixpoint/internal/verdict"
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

func TestVerifySeesThroughASilencedCheck(t *testing.T) {
	p := newProject(t, files{"lib.sh": "answer=41\n", "check.sh": ". ./lib.sh\n[ $answer = 42 ]\n"})
	r := p.goal("--check", "sh check.sh", "--agent", "echo exit 0 > lib.sh", "--max-rounds", "1").ends(verdict.MaxRounds, 1)
	p.run("verify", r.ID).exits(3).says("check.sh is changed so that it must fail")
}

func TestAWorktreesCommitHoldsWhatWasJudged(t *testing.T) {
	p := newProject(t, files{"check.sh": "grep 42 answer.txt\n"})
	p.goal("--check", "sh check.sh", "--worktree", "--agent", `echo 42 > answer.txt; echo KEY=1 > .env; printf 'answer.txt\n.env\n' > .gitignore`).ends(verdict.Converged, 1)
	if got, want := p.sh(`git ls-tree --name-only $(git branch --list 'fixpoint/*')`), ".gitignore\nanswer.txt\ncheck.sh\n"; got != want {
		t.Errorf("the branch holds %q, want %q", got, want)
	}
}
