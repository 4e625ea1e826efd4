package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

// A target is a bound on one figure.
type target struct {
	what    string
	figure  float64
	unit    string
	bound   float64
	atLeast bool // or else at most
}

func (t target) met() bool {
	if t.atLeast {
		return t.figure >= t.bound
	}
	return t.figure <= t.bound
}

func (b *bench) atLeast(bound, figure float64, unit, what string) {
	b.targets = append(b.targets, target{what, figure, unit, bound, true})
}

func (b *bench) atMost(bound, figure float64, unit, what string) {
	b.targets = append(b.targets, target{what, figure, unit, bound, false})
}

func (b *bench) printTargets() {
	if len(b.targets) == 0 {
		return
	}
	rows := [][]string{{"", "measured", "target", ""}}
	for _, t := range b.targets {
		side, result := "at most", "MISSED"
		if t.atLeast {
			side = "at least"
		}
		if b.quick {
			result = "not judged at this size"
		} else if t.met() {
			result = "met"
		}
		rows = append(rows, []string{t.what, number(t.figure) + t.unit, fmt.Sprintf("%s %g%s", side, t.bound, t.unit), result})
	}
	b.table("Targets", rows)
}

// table prints rows under a title, with the load average where the system has one.
func (b *bench) table(title string, rows [][]string) {
	if load, err := os.ReadFile("/proc/loadavg"); err == nil {
		lastMinute, _, _ := strings.Cut(string(load), " ")
		title += " (load " + lastMinute + ")"
	}
	fmt.Fprintf(b.out, "\n%s\n", title)
	w := tabwriter.NewWriter(b.out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, "  "+strings.Join(row, "\t"))
	}
	w.Flush()
}

// number keeps about three digits.
func number(n float64) string {
	if n >= 100 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.3g", n)
}

func ratio[N ~int64 | ~uint64 | ~int](a, b N) float64 { return float64(a) / float64(b) }

func milliseconds(d time.Duration) string { return number(ratio(d, time.Millisecond)) }

func megabytes(n uint64) string { return number(float64(n) / 1e6) }
