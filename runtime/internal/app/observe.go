package app

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/telemetry"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

// NewLogger returns a logger whose lines name the request of their context.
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
	if id := trace.OriginOf(ctx).RequestID; id != "" {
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

// addTelemetry has stored traces counted and, if there is a collector, exported.
func (a *App) addTelemetry() {
	a.metrics = telemetry.NewMetrics(a.Version, a.tools.Has)
	a.traces.Watch(a.metrics.Count)
	a.metrics.Gauge("dewee_traces_queued", "Traces that wait to be stored.", func() float64 { return float64(a.traces.Queued()) })
	a.metrics.Up("dewee_database_up", "1 if the database answers, else 0.", func() bool { return a.authenticator.Ping() == nil })
	a.metrics.Up("dewee_database_writable", "0 while the database is full or read-only, else 1.", func() bool {
		return a.db.Writable() == nil && a.traces.Failure() == nil
	})
	if a.redis != nil {
		a.metrics.Up("dewee_redis_up", "1 if limits hold across replicas, 0 while this one limits by itself.", a.redis.Reachable)
	}
	if a.config.Telemetry.URL() == "" {
		return
	}
	a.exporter = telemetry.StartExporter(telemetry.ExporterOptions{Telemetry: a.config.Telemetry, Outline: a.traces.Outline, Version: a.Version, Logger: a.Logger})
	a.closers = append(a.closers, a.exporter.Close)
	a.traces.Watch(a.exporter.Offer)
	a.metrics.Counter("dewee_otlp_traces_sent_total", "Traces that the collector took.", a.exporter.Sent)
	a.metrics.Counter("dewee_otlp_traces_dropped_total", "Traces that the collector did not take in time.", a.exporter.Dropped)
}

// serveMetrics checks the token without the database, so that an outage can be watched.
func (a *App) serveMetrics() http.HandlerFunc {
	page := a.metrics.Handler()
	return func(w http.ResponseWriter, r *http.Request) {
		switch secret := access.Bearer(r); {
		case secret == "":
			httpx.AskForToken(w, r, nil)
		case !secret.Is(access.Secret(a.config.GatewayToken)):
			httpx.RefuseToken(w, r, nil)
		default:
			page.ServeHTTP(w, r)
		}
	}
}

// observe names, counts and logs each request. A path or a query may hold a
// secret, so only the surface is told.
func (a *App) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := trace.Origin{RequestID: httpx.RequestID(r), Parent: trace.ParseParent(r.Header.Get("Traceparent"))}
		w.Header().Set(httpx.RequestIDHeader, origin.RequestID)
		ctx, arrived := trace.WithOrigin(r.Context(), origin), time.Now()
		answer := &observedAnswer{ResponseWriter: w, status: http.StatusOK}
		a.metrics.Arrived()
		defer func() {
			surface, took := surfaceOf(r.URL.Path), time.Since(arrived)
			if streamed := answer.streamed.Load(); streamed != nil {
				took = streamed.Sub(arrived)
			}
			a.metrics.Answered(surface, answer.status, took)
			a.Logger.LogAttrs(ctx, slog.LevelDebug, "request",
				slog.String("surface", surface), slog.Int("status", answer.status), slog.Int64("duration_us", took.Microseconds()))
		}()
		serveCaller(next, answer, r.WithContext(ctx))
	})
}

type observedAnswer struct {
	http.ResponseWriter

	status   int
	written  bool
	streamed atomic.Pointer[time.Time] // when it was first flushed, as a stream is
}

func (o *observedAnswer) WriteHeader(status int) {
	o.status, o.written = status, true
	o.ResponseWriter.WriteHeader(status)
}

func (o *observedAnswer) Write(p []byte) (int, error) {
	o.written = true
	return o.ResponseWriter.Write(p)
}

// FlushError and Unwrap serve http.ResponseController.
func (o *observedAnswer) FlushError() error {
	if o.streamed.Load() == nil {
		o.streamed.Store(new(time.Now()))
	}
	return http.NewResponseController(o.ResponseWriter).Flush()
}

func (o *observedAnswer) Unwrap() http.ResponseWriter { return o.ResponseWriter }

func surfaceOf(path string) string {
	switch {
	case path == mcpserver.Path || path == mcpserver.LegacyPath:
		return trace.ChannelPublicMCP
	case path == mcpserver.WorkspacePath:
		return trace.ChannelWorkspaceMCP
	case strings.HasPrefix(path, "/v1/"):
		return trace.ChannelAPI
	case path == "/" || strings.HasPrefix(path, "/app/"):
		return trace.ChannelDashboard
	case strings.HasPrefix(path, "/oauth/") || strings.HasPrefix(path, "/.well-known/"):
		return "oauth"
	case path == "/health" || path == "/readyz" || path == "/metrics":
		return "monitoring"
	default:
		return "other"
	}
}
