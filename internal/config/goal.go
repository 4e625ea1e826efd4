// Package config holds the settings of a loop, and reads fixpoint.yaml.
package config

import "time"

// Goal is everything that `fixpoint goal` takes. Each field is a flag, a key of
// fixpoint.yaml (the JSON name) and part of a run's stored settings.
type Goal struct {
	Task string `json:"task,omitempty"`

	// What says that the task is done.
	Checks   []string `json:"checks,omitempty"`
	Skills   []string `json:"skills,omitempty"`
	Metric   string   `json:"metric,omitempty"`
	AtLeast  *float64 `json:"at_least,omitempty"`
	AtMost   *float64 `json:"at_most,omitempty"`
	Holdout  string   `json:"holdout,omitempty"`
	Judge    string   `json:"judge,omitempty"`
	Promise  string   `json:"promise,omitempty"`
	Review   bool     `json:"review,omitempty"`
	Reviewer string   `json:"reviewer,omitempty"`
	ExtraLap bool     `json:"extra_lap,omitempty"`

	// Who works, reviews and judges.
	Agent       string `json:"agent,omitempty"`
	JudgeAgent  string `json:"judge_agent,omitempty"`
	Model       string `json:"model,omitempty"`
	JudgeModel  string `json:"judge_model,omitempty"`
	ReviewModel string `json:"review_model,omitempty"`

	// Guards.
	Protect   []string `json:"protect,omitempty"`
	Unprotect []string `json:"unprotect,omitempty"`
	Scope     []string `json:"scope,omitempty"`
	MaxFiles  int      `json:"max_files"`
	Confirm   int      `json:"confirm"`
	NoSandbox bool     `json:"no_sandbox,omitempty"`

	// Limits. A budget of zero is no budget.
	MaxRounds       int      `json:"max_rounds"`
	MaxTurns        int      `json:"max_turns"`
	Retries         int      `json:"retries"`
	MaxBudgetUSD    float64  `json:"max_budget_usd,omitempty"`
	MaxBudgetTokens int64    `json:"max_budget_tokens,omitempty"`
	Timeout         Duration `json:"timeout"`
	RoundTimeout    Duration `json:"round_timeout"`
	CheckTimeout    Duration `json:"check_timeout"`

	Worktree  bool   `json:"worktree,omitempty"`
	Setup     string `json:"setup,omitempty"`
	SkipIfMet bool   `json:"skip_if_met,omitempty"`
	Strict    bool   `json:"strict,omitempty"`
}

// DefaultModel is the model of our own runner when none is named.
const DefaultModel = "claude-sonnet-5-5"

// DefaultGoal returns the settings in force where neither a flag nor a key is given.
func DefaultGoal() Goal {
	return Goal{
		MaxFiles:     20,
		Confirm:      1,
		MaxRounds:    5,
		MaxTurns:     50,
		Retries:      3,
		Timeout:      Duration(4 * time.Hour),
		RoundTimeout: Duration(45 * time.Minute),
		CheckTimeout: Duration(15 * time.Minute),
	}
}

// HasCondition reports whether anything but the maker's silence can end the loop.
func (g Goal) HasCondition() bool {
	return len(g.Checks) > 0 || g.Metric != "" || g.Judge != "" || g.Promise != ""
}

// Reviewed reports whether green work gets a review, by a model or a command.
func (g Goal) Reviewed() bool { return g.Review || g.Reviewer != "" }

// Unconditional reports whether there is neither a condition, nor a holdout or a review.
func (g Goal) Unconditional() bool {
	return !g.HasCondition() && g.Holdout == "" && !g.Reviewed()
}

// Unjudged reports whether nothing at all looks at the work: no condition, review or bound.
func (g Goal) Unjudged() bool {
	return g.Unconditional() && len(g.Protect)+len(g.Scope)+g.MaxFiles == 0
}
