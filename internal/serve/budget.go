package serve

import (
	"context"
	"fmt"
	"time"

	"github.com/fixpoint/fixpoint/internal/config"
	"github.com/fixpoint/fixpoint/internal/journal"
	"github.com/fixpoint/fixpoint/internal/term"
)

// An allowance is what is left of a loop's tightest budget. The zero value has no limit.
type allowance struct {
	budget string // in words
	left   float64
	total  bool // once spent, it is not renewed
}

// spent says which budget is used up, or "" if none is.
func (a allowance) spent() string {
	if a.budget == "" || a.left > 0 {
		return ""
	}
	return a.budget + " is spent"
}

// within narrows the allowance to a further budget, of which zero is none.
func (a allowance) within(name string, limit, spent float64) allowance {
	left := journal.RoundUSD(limit - spent)
	if limit == 0 || a.budget != "" && (a.left <= left || a.left <= 0) {
		return a
	}
	return allowance{budget: name + " of " + term.Dollars(&limit), left: left}
}

func totalAllowance(loop config.Loop, spent float64) allowance {
	a := allowance{}.within("the loop's total budget", loop.TotalBudgetUSD, spent)
	a.total = true
	return a
}

// limit lowers a run's own budget, of which zero is none, to the allowance.
func (a allowance) limit(own float64) float64 {
	if a.budget == "" || own > 0 && own < a.left {
		return own
	}
	return a.left
}

// refusal is the decision on a slot that the allowance cannot pay for.
func (a allowance) refusal() decision {
	d := decision{skip: a.spent(), broke: true}
	if a.total {
		d.end = d.skip
	}
	return d
}

// allowance adds up what every worker has spent, since midnight UTC and since the loop started.
func (p *Project) allowance(ctx context.Context, file *config.File, loop config.Loop, state journal.LoopState) (allowance, error) {
	var a allowance
	if loop.TotalBudgetUSD > 0 {
		ever, err := p.spending(ctx, state.Started)
		if err != nil {
			return a, err
		}
		a = totalAllowance(loop, ever[loop.Name])
	}
	if loop.DailyBudgetUSD == 0 && file.DailyBudgetUSD == 0 {
		return a, nil
	}
	today, err := p.spending(ctx, midnight())
	var all float64
	for name := range file.Loops {
		all += today[name]
	}
	a = a.within("the loop's daily budget", loop.DailyBudgetUSD, today[loop.Name])
	return a.within("the daily budget for all loops", file.DailyBudgetUSD, all), err
}

func midnight() time.Time { return time.Now().UTC().Truncate(24 * time.Hour) }

// spending returns the project's known cost since a time, by loop.
func (p *Project) spending(ctx context.Context, since time.Time) (map[string]float64, error) {
	roots, err := p.journal.Checkouts(ctx, p.id)
	if err != nil {
		return nil, err
	}
	byLoop := map[string]float64{}
	err = p.journal.EachSpend(ctx, journal.Period{From: since}, func(_ time.Time, who journal.Spender, spent journal.Spending) {
		if roots[who.Project] {
			byLoop[who.Loop] += spent.KnownCostUSD
		}
	})
	if err != nil {
		return nil, fmt.Errorf("adding up the spend: %w", err)
	}
	return byLoop, nil
}
