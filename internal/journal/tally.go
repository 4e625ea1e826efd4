package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/fixpoint/fixpoint/internal/event"
	"github.com/fixpoint/fixpoint/internal/journal/sqldb"
)

const day = 24 * time.Hour

// A Period runs from From up to but not including To. A zero end is open.
type Period struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// bounds returns the period in microseconds.
func (p Period) bounds() (from, to int64) {
	if p.To.IsZero() {
		return max(p.From.UnixMicro(), 0), math.MaxInt64
	}
	return max(p.From.UnixMicro(), 0), max(p.To.UnixMicro(), 0)
}

// Spender says who spent.
type Spender struct {
	Project, Loop, Model string
	Role                 event.Role
}

// Spending is a sum of spends.
type Spending struct {
	Turns        int64
	Usage        event.Usage
	KnownCostUSD float64
	Unpriced     int64 // how many had no price
}

// Plus returns the sum of two.
func (s Spending) Plus(t Spending) Spending {
	return Spending{s.Turns + t.Turns, s.Usage.Plus(t.Usage), s.KnownCostUSD + t.KnownCostUSD, s.Unpriced + t.Unpriced}
}

// CallClass is a set of tool calls that went alike.
type CallClass struct {
	Tool, ErrorType string
	Try             int
	Band            int // rises by two with each doubling of latency
}

// CallCount is a number of calls and the time that they took in all.
type CallCount struct {
	Calls    int64
	Duration time.Duration
}

// Plus returns the sum of two.
func (c CallCount) Plus(d CallCount) CallCount {
	return CallCount{c.Calls + d.Calls, c.Duration + d.Duration}
}

// A cell is a row's key in a tally: an instant, or the start of a UTC day.
type cell[K comparable] struct {
	daily, at int64
	key       K
}

func cells[K comparable](at time.Time, key K) [2]cell[K] {
	return [2]cell[K]{{0, at.UnixMicro(), key}, {1, at.Truncate(day).UnixMicro(), key}}
}

// tallies holds additions to spend_tally and call_tally.
type tallies struct {
	spends map[cell[Spender]]Spending
	calls  map[cell[CallClass]]CallCount
}

func newTallies() *tallies {
	return &tallies{map[cell[Spender]]Spending{}, map[cell[CallClass]]CallCount{}}
}

func (t *tallies) addSpend(at time.Time, who Spender, spent Spending) {
	for _, c := range cells(at, who) {
		t.spends[c] = t.spends[c].Plus(spent)
	}
}

func (t *tallies) addCall(at time.Time, call event.CallEnd) {
	band := int(2 * math.Log2(float64(max(call.Duration.Microseconds(), 1))))
	for _, c := range cells(at, CallClass{call.Tool, clip(call.ErrorType, maxName), max(call.Try, 1), band}) {
		t.calls[c] = t.calls[c].Plus(CallCount{1, call.Duration})
	}
}

// inOrder lists cells in one order for all writers, so that they cannot deadlock.
func inOrder[K comparable, V any](m map[cell[K]]V) []cell[K] {
	return slices.SortedFunc(maps.Keys(m), func(a, b cell[K]) int {
		if c := cmp.Or(cmp.Compare(a.daily, b.daily), cmp.Compare(a.at, b.at)); c != 0 {
			return c
		}
		return cmp.Compare(fmt.Sprint(a.key), fmt.Sprint(b.key))
	})
}

func (t *tallies) write(ctx context.Context, tx sqldb.Querier) error {
	for _, c := range inOrder(t.spends) {
		s := t.spends[c]
		if _, err := tx.Exec(ctx, `INSERT INTO spend_tally AS t VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
			ON CONFLICT (daily, at, project, loop, model, role) DO UPDATE SET turns = t.turns + excluded.turns,
			input_tokens = t.input_tokens + excluded.input_tokens, output_tokens = t.output_tokens + excluded.output_tokens,
			cache_write_tokens = t.cache_write_tokens + excluded.cache_write_tokens,
			cache_read_tokens = t.cache_read_tokens + excluded.cache_read_tokens,
			cost_usd = t.cost_usd + excluded.cost_usd, unpriced = t.unpriced + excluded.unpriced`,
			c.daily, c.at, c.key.Project, c.key.Loop, c.key.Model, c.key.Role, s.Turns, s.Usage.InputTokens, s.Usage.OutputTokens,
			s.Usage.CacheCreationInputTokens, s.Usage.CacheReadInputTokens, s.KnownCostUSD, s.Unpriced); err != nil {
			return err
		}
	}
	for _, c := range inOrder(t.calls) {
		if _, err := tx.Exec(ctx, `INSERT INTO call_tally AS t VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (daily, at, tool, error_type, try, band) DO UPDATE SET
			calls = t.calls + excluded.calls, duration = t.duration + excluded.duration`,
			c.daily, c.at, c.key.Tool, c.key.ErrorType, c.key.Try, c.key.Band, t.calls[c].Calls, t.calls[c].Duration); err != nil {
			return err
		}
	}
	return nil
}

// eachInPeriod reads a tally's whole days in the period and the instants at its edges.
func (j *Journal) eachInPeriod(ctx context.Context, selection string, p Period, dest []any, fn func() error) error {
	from, to := p.bounds()
	length := day.Microseconds()
	firstDay := min((from+length-1)/length*length, to)
	lastDay := max(to/length*length, firstDay)
	for _, args := range [][]any{{0, from, firstDay}, {1, firstDay, lastDay}, {0, lastDay, to}} {
		if err := j.db.Each(ctx, selection+" WHERE daily = $1 AND at >= $2 AND at < $3", args, dest, fn); err != nil {
			return err
		}
	}
	return nil
}

// EachSpend calls fn with sums that add up to all that was spent in the period,
// each with its UTC day. Pruning runs does not lower them.
func (j *Journal) EachSpend(ctx context.Context, p Period, fn func(day time.Time, who Spender, spent Spending)) error {
	var (
		at  time.Time
		who Spender
		s   Spending
	)
	dest := []any{&at, &who.Project, &who.Loop, &who.Model, &who.Role, &s.Turns, &s.Usage.InputTokens, &s.Usage.OutputTokens,
		&s.Usage.CacheCreationInputTokens, &s.Usage.CacheReadInputTokens, &s.KnownCostUSD, &s.Unpriced}
	return j.eachInPeriod(ctx, `SELECT at, project, loop, model, role, turns, input_tokens, output_tokens,
		cache_write_tokens, cache_read_tokens, cost_usd, unpriced FROM spend_tally`, p, dest, func() error {
		fn(at.Truncate(day), who, s)
		return nil
	})
}

// Calls counts the tool calls that ended in the period.
func (j *Journal) Calls(ctx context.Context, p Period) (map[CallClass]CallCount, error) {
	var class CallClass
	var n CallCount
	counts := map[CallClass]CallCount{}
	dest := []any{&class.Tool, &class.ErrorType, &class.Try, &class.Band, &n.Calls, &n.Duration}
	err := j.eachInPeriod(ctx, `SELECT tool, error_type, try, band, calls, duration FROM call_tally`, p, dest, func() error {
		counts[class] = counts[class].Plus(n)
		return nil
	})
	return counts, err
}
