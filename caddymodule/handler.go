// Package caddymodule is Dewee's edge: a Caddy handler that passes a fixed set
// of paths to the Dewee runtime and answers every other with a JSON 404.
//
// It guarantees that:
//   - a path is judged as it was sent, and a refused request never reaches the
//     runtime;
//   - a routed path and its query arrive byte for byte;
//   - X-Forwarded-For holds one address, the one Caddy established for the caller;
//   - every request has one X-Request-Id, which is short and plain;
//   - a reply is never compressed, held back or given CORS headers, and a caller
//     who leaves cancels the call;
//   - no request is sent twice;
//   - a stopping server ends subscriptions, and lets other calls finish.
//
// It knows no credential and no switch: those belong to the runtime.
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
	// /readyz fails are passed over. Default: 127.0.0.1:18790.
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

// Provision checks the upstreams and looks after them until ctx ends.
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

// ServeHTTP forwards or refuses r. It returns no error, because Caddy would
// log that with the request's query string.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	id := identify(r)
	// An earlier handler may have rewritten r, and rewriting cleans the path.
	asSent := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	target, ok := route(asSent.RequestURI, !h.DisableConsole)
	if !ok {
		notFound.send(w, r)
		return nil
	}
	// HTTP/2 lets through methods and hosts that HTTP/1.1 would read differently.
	if !httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host) {
		badRequest.send(w, r)
		return nil
	}

	if isSubscription(r) {
		watched, forget := h.subscriptions.watch(r)
		defer forget()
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
		panic(http.ErrAbortHandler) // the caller ended the call, so no status would be true
	default:
		if r.Context().Err() == nil {
			h.log.Warn("the runtime did not answer", zap.String("request_id", id))
		}
		noAnswer.send(w, r)
	}
	return nil
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
