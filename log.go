package fixpoint

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/fixpoint/fixpoint/internal/event"
)

// stockLogger is the default logger of a program that has not chosen one.
var stockLogger = slog.Default()

type logger struct {
	*slog.Logger
	floor slog.Level
}

func newLogger(given *slog.Logger) logger {
	if given != nil {
		return logger{given, slog.LevelDebug}
	}
	var level slog.Level
	asked := level.UnmarshalText([]byte(strings.TrimSpace(os.Getenv("ANTHROPIC_LOG")))) == nil
	switch chosen := slog.Default(); {
	case asked && chosen != stockLogger:
		return logger{slog.New(anyLevel{chosen.Handler()}), level}
	case asked:
		return logger{slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})), level}
	case chosen != stockLogger:
		return logger{chosen, slog.LevelDebug}
	}
	return logger{stockLogger, slog.LevelWarn}
}

// anyLevel passes a handler records from below its own level.
type anyLevel struct{ slog.Handler }

func (anyLevel) Enabled(context.Context, slog.Level) bool { return true }

func (l logger) enabled(ctx context.Context, level slog.Level) bool {
	return level >= l.floor && l.Enabled(ctx, level)
}

func (r *Run) log(level slog.Level, message string, attrs ...slog.Attr) {
	if !r.logger.enabled(r.ctx, level) {
		return
	}
	all := append(make([]slog.Attr, 0, len(attrs)+2), slog.String("run", r.state.ID))
	if r.runner.Name != "" {
		all = append(all, slog.String("runner", r.runner.Name))
	}
	r.logger.LogAttrs(r.ctx, level, message, append(all, attrs...)...)
}

const maxLoggedError = 2000

func (r *Run) logCall(c *activeCall, result outcome) {
	attrs := []slog.Attr{
		slog.String("tool", c.Tool), slog.String("call", c.ID), slog.Int("turn", c.turn), slog.Duration("duration", result.duration),
	}
	if result.errorType == "" {
		r.log(slog.LevelDebug, "tool call", attrs...)
		return
	}
	detail := strings.ToValidUTF8(result.detail[:min(len(result.detail), maxLoggedError)], "")
	attrs = append(attrs, slog.String("error_type", result.errorType), slog.String("error", detail))
	if result.stack != "" {
		r.log(slog.LevelError, "tool call failed", append(attrs, slog.String("stack", result.stack))...)
		return
	}
	r.log(slog.LevelWarn, "tool call failed", attrs...)
}

func (r *Run) logRun(end event.End) {
	s := r.state
	attrs := []slog.Attr{
		slog.String("outcome", end.Cause), slog.Int("turns", s.Turns), slog.Int("calls", s.Calls),
		slog.Float64("error_rate", float64(s.Failures)/float64(max(1, s.Calls))),
		slog.Int64("tokens", r.result.Usage.Total()), slog.Duration("duration", time.Since(r.began)),
	}
	if r.result.CostUSD != nil {
		attrs = append(attrs, slog.Float64("cost_usd", *r.result.CostUSD))
	}
	if end.Error != "" {
		attrs = append(attrs, slog.String("error", end.Error))
	}
	r.log(slog.LevelInfo, "run ended", attrs...)
}
