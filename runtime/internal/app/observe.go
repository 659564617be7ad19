package app

import (
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// observe gives each request an id, counts it and logs it. A path or a query may
// hold a secret, so only a fixed label from surfaceOf is recorded.
func (a *App) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := trace.Origin{RequestID: httpx.RequestID(r), Parent: trace.ParseParent(r.Header.Get("Traceparent"))}
		w.Header().Set(httpx.RequestIDHeader, origin.RequestID)
		ctx, arrived := trace.WithOrigin(r.Context(), origin), time.Now()
		recorder := &responseRecorder{ResponseWriter: w, status: http.StatusOK}
		a.metrics.RequestStarted()
		defer func() {
			surface, took := a.surfaceOf(r.URL.Path), time.Since(arrived)
			if streamed := recorder.streamed.Load(); streamed != nil {
				took = streamed.Sub(arrived)
			}
			a.metrics.RequestFinished(surface, recorder.status, took)
			a.Logger.LogAttrs(ctx, slog.LevelDebug, "request",
				slog.String("surface", surface), slog.Int("status", recorder.status), slog.Int64("duration_us", took.Microseconds()))
		}()
		serveAllowingHalfClose(next, recorder, r.WithContext(ctx))
	})
}

type responseRecorder struct {
	http.ResponseWriter

	status   int
	written  bool
	streamed atomic.Pointer[time.Time] // the time of the first flush, which marks a stream; nil until then
}

func (r *responseRecorder) WriteHeader(status int) {
	r.status, r.written = status, true
	r.ResponseWriter.WriteHeader(status)
}

func (r *responseRecorder) Write(p []byte) (int, error) {
	r.written = true
	return r.ResponseWriter.Write(p)
}

// FlushError and Unwrap serve http.ResponseController.
func (r *responseRecorder) FlushError() error {
	if r.streamed.Load() == nil {
		r.streamed.Store(new(time.Now()))
	}
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *responseRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (a *App) surfaceOf(path string) string {
	for _, e := range a.endpoints() {
		if path == e.path || (path == e.legacyPath && path != "") {
			return e.channel
		}
	}
	switch {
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
