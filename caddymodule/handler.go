// Package caddymodule is a Caddy handler that proxies a fixed set of paths to the
// Dewee runtime and answers every other path with a JSON 404.
//
// It guarantees that:
//   - a path is matched exactly as the client sent it, and a refused request never
//     reaches the runtime;
//   - a routed path and its query reach the runtime byte for byte;
//   - X-Forwarded-For holds one address, the client's, as Caddy determined it;
//   - every request has one X-Request-Id, which is short and needs no escaping;
//   - a response is never compressed, delayed or given CORS headers;
//   - a call is cancelled when its client disconnects;
//   - no request is sent twice;
//   - on shutdown, the server ends subscriptions and lets other calls finish.
//
// It checks no credentials and does not know which endpoints are enabled. The runtime does both.
package caddymodule

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"golang.org/x/net/http/httpguts"
)

func init() {
	caddy.RegisterModule(Handler{})
}

// Handler routes Dewee's public paths to its runtime. It answers every request
// that it is given, so handlers after it never run.
type Handler struct {
	// The runtimes, each as host:port or unix//absolute/path.sock. An entry may
	// be a comma-separated list, and may use global placeholders such as
	// {env.NAME}. Several runtimes take requests in turn, and those whose
	// /readyz fails are tried last. Default: 127.0.0.1:18790.
	Upstreams []string `json:"upstreams,omitempty"`

	// Refuses the dashboard (/ and /app/) and the management API (/v1/). The
	// instance can then be managed only from the runtime's own network.
	DisableConsole bool `json:"disable_console,omitempty"`

	runtimes      *balancer
	subscriptions subscriptions
	log           *zap.Logger
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.dewee",
		New: func() caddy.Module { return new(Handler) },
	}
}

// Provision validates the upstreams and maintains their connections until ctx ends.
func (h *Handler) Provision(ctx caddy.Context) error {
	list := caddy.NewReplacer().ReplaceKnown(strings.Join(h.Upstreams, ","), "")
	addresses, err := ParseUpstreams(list)
	if err != nil {
		return err
	}
	h.runtimes = newBalancer(ctx, addresses, ctx.Logger())
	h.log = ctx.Logger()
	h.subscriptions = newSubscriptions(ctx)
	return nil
}

// ServeHTTP forwards or refuses r. It never returns an error, because Caddy would log the error
// together with the request's query string.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	id := ensureRequestID(r)
	// An earlier handler may have rewritten r, and rewriting cleans the path.
	original := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	target, ok := route(original.RequestURI, !h.DisableConsole)
	if !ok {
		notFound.send(w, r)
		return nil
	}
	// HTTP/2 allows methods and hosts that would change the meaning of an HTTP/1.1 request.
	if !httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host) {
		badRequest.send(w, r)
		return nil
	}

	if isSubscription(r) {
		watched, stop := h.subscriptions.watch(r)
		defer stop()
		r = watched
	}
	err := h.forward(w, r, target)
	switch {
	case err == nil:
	case errors.Is(err, errSlowBody):
		bodyTooSlow.send(w, r)
	case errors.Is(err, errBadBody):
		badRequest.send(w, r)
	case errors.Is(err, errNoRuntime):
		runtimeDown.send(w, r)
	case errors.Is(context.Cause(r.Context()), context.Canceled):
		panic(http.ErrAbortHandler) // the client disconnected, so no status would be accurate
	default:
		if r.Context().Err() == nil {
			h.log.Warn("the runtime did not answer", zap.String("request_id", id))
		}
		badGateway.send(w, r)
	}
	return nil
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
