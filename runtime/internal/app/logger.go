package app

import (
	"context"
	"io"
	"log/slog"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// NewLogger returns a logger that adds the request id, if the context has one, to each line.
func NewLogger(to io.Writer, settings config.Logs) *slog.Logger {
	var level slog.Level
	level.UnmarshalText([]byte(settings.Level)) //nolint:errcheck // config has checked it
	options := &slog.HandlerOptions{Level: level}
	if settings.Format == "json" {
		return slog.New(withRequestID{slog.NewJSONHandler(to, options)})
	}
	return slog.New(withRequestID{slog.NewTextHandler(to, options)})
}

type withRequestID struct{ slog.Handler }

func (h withRequestID) Handle(ctx context.Context, line slog.Record) error {
	if id := trace.OriginFromContext(ctx).RequestID; id != "" {
		line.AddAttrs(slog.String("request_id", id))
	}
	return h.Handler.Handle(ctx, line)
}

func (h withRequestID) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withRequestID{h.Handler.WithAttrs(attrs)}
}

func (h withRequestID) WithGroup(name string) slog.Handler {
	return withRequestID{h.Handler.WithGroup(name)}
}
