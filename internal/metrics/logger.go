package metrics

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
)

// CountErrors gives a logger that also counts its warnings and errors, so that none lacks a metric.
func (r *Registry) CountErrors(logger *slog.Logger) *slog.Logger {
	counter := func(level string) prometheus.Counter {
		return r.counter("internal_errors_total", "Warnings and errors that this process has logged.", prometheus.Labels{"level": level})
	}
	return slog.New(countingHandler{logger.Handler(), counter("warning"), counter("error")})
}

type countingHandler struct {
	next             slog.Handler
	warnings, errors prometheus.Counter
}

func (h countingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.next.Enabled(ctx, level)
}

func (h countingHandler) Handle(ctx context.Context, r slog.Record) error {
	switch {
	case r.Level >= slog.LevelError:
		h.errors.Inc()
	case r.Level >= slog.LevelWarn:
		h.warnings.Inc()
	}
	if !h.next.Enabled(ctx, r.Level) {
		return nil
	}
	return h.next.Handle(ctx, r)
}

func (h countingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.next = h.next.WithAttrs(attrs)
	return h
}

func (h countingHandler) WithGroup(name string) slog.Handler {
	h.next = h.next.WithGroup(name)
	return h
}
