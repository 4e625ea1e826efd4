package dispatch

import (
	"context"
	"fmt"

	"github.com/fixpoint/fixpoint/internal/loop"
	"github.com/fixpoint/fixpoint/internal/term"
	"github.com/fixpoint/fixpoint/internal/verdict"
)

// An allowance is what is left of a run's budgets. Zero is no limit.
type allowance struct {
	usd    float64
	tokens int64
}

// allowance reads what the run has spent, in all of its sessions, and returns a
// [*loop.Halt] if a budget is used up.
func (s *session) allowance(ctx context.Context) (allowance, error) {
	var left allowance
	goal := s.job.Goal
	if goal.MaxBudgetUSD == 0 && goal.MaxBudgetTokens == 0 {
		return left, nil
	}
	run, err := s.lease.Run(ctx)
	if err != nil {
		return left, err
	}
	if goal.MaxBudgetUSD > 0 {
		if left.usd = goal.MaxBudgetUSD - run.KnownCostUSD; left.usd <= 0 {
			return left, s.overBudget()
		}
	}
	if goal.MaxBudgetTokens > 0 {
		if left.tokens = goal.MaxBudgetTokens - run.Usage.Total(); left.tokens <= 0 {
			return left, s.overBudget()
		}
	}
	return left, nil
}

func (s *session) afford(ctx context.Context) error {
	_, err := s.allowance(ctx)
	return err
}

func (s *session) overBudget() *loop.Halt {
	goal := s.job.Goal
	budget := term.Dollars(&goal.MaxBudgetUSD)
	switch tokens := fmt.Sprintf("%d tokens", goal.MaxBudgetTokens); {
	case goal.MaxBudgetUSD == 0:
		budget = tokens
	case goal.MaxBudgetTokens > 0:
		budget += " or " + tokens
	}
	return &loop.Halt{Outcome: verdict.OverBudget, Reason: "the budget of " + budget + " is spent"}
}
