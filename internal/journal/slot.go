package journal

import (
	"context"
	"fmt"
	"time"
)

// SlotStatus is what became of a slot.
type SlotStatus string

// The statuses of a slot.
const (
	SlotRan     SlotStatus = "ran"
	SlotSkipped SlotStatus = "skipped"
	SlotMissed  SlotStatus = "missed"
)

// A Slot is a time at which a loop was due.
type Slot struct {
	Project string     `json:"project"`
	Loop    string     `json:"loop"`
	Time    time.Time  `json:"time"`
	Status  SlotStatus `json:"status"`
	Reason  string     `json:"reason,omitempty"`
	Run     string     `json:"run,omitempty"`
}

// RecordSlot stores a slot, and reports false if its loop already has one at that time.
func (j *Journal) RecordSlot(ctx context.Context, s Slot) (recorded bool, err error) {
	n, err := j.db.Exec(ctx, `INSERT INTO slots (project, loop, at, status, reason, run_id) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		s.Project, s.Loop, s.Time, s.Status, s.Reason, s.Run)
	return n > 0, err
}

// SlotFilter selects slots. Zero fields select everything.
type SlotFilter struct {
	Project, Loop string
	Period
	Limit int
}

// Slots returns the slots that match, newest first. It is never nil.
func (j *Journal) Slots(ctx context.Context, filter SlotFilter) ([]Slot, error) {
	var where conditions
	from, to := filter.bounds()
	where.add("at >= ? AND at < ?", from, to)
	where.equal("project", filter.Project)
	where.equal("loop", filter.Loop)
	query := fmt.Sprintf("SELECT project, loop, at, status, reason, run_id FROM slots %s ORDER BY at DESC LIMIT %d", &where, orUnlimited(filter.Limit))
	var s Slot
	slots := []Slot{}
	err := j.db.Each(ctx, query, where.args, []any{&s.Project, &s.Loop, &s.Time, &s.Status, &s.Reason, &s.Run}, func() error {
		slots = append(slots, s)
		return nil
	})
	return slots, err
}

// EachSlotCount calls fn with the number of each loop's slots of each status in the period.
func (j *Journal) EachSlotCount(ctx context.Context, p Period, fn func(loop string, status SlotStatus, n int)) error {
	var s Slot
	var n int
	from, to := p.bounds()
	return j.db.Each(ctx, `SELECT loop, status, count(*) FROM slots WHERE at >= $1 AND at < $2 GROUP BY loop, status`,
		[]any{from, to}, []any{&s.Loop, &s.Status, &n}, func() error {
			fn(s.Loop, s.Status, n)
			return nil
		})
}
