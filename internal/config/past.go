package config

import (
	"errors"
	"time"
)

// ParsePast reads a point in the past, written as how long ago or as a date.
func ParsePast(text string) (time.Time, error) {
	var ago Duration
	if ago.Set(text) == nil {
		return time.Now().Add(-time.Duration(ago)).UTC(), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if parsed, err := time.Parse(layout, text); err == nil {
			if parsed.After(time.Now()) {
				return time.Time{}, errors.New("that is in the future; give a time in the past")
			}
			return parsed.UTC(), nil
		}
	}
	return time.Time{}, errors.New("write how long ago, like 12h or 7d, or a UTC date, like 2026-12-01")
}
