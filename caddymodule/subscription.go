package caddymodule

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// subscriptionGrace is how long the gateway waits on shutdown before it ends subscriptions. A
// runtime that is stopping too can then end them itself, with a final message.
const subscriptionGrace = 2 * time.Second

var errShuttingDown = errors.New("the gateway is stopping")

// subscriptions ends subscription streams on shutdown. They never finish by themselves, so they
// would keep the server running for its whole grace period.
type subscriptions struct {
	ended  context.Context
	endAll context.CancelFunc
}

func newSubscriptions(ctx caddy.Context) (s subscriptions) {
	s.ended, s.endAll = context.WithCancel(context.WithoutCancel(ctx))
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		server.RegisterOnShutdown(func() { time.AfterFunc(subscriptionGrace, s.endAll) })
	}
	return s
}

// isSubscription trusts the header, because a client that lies only gets its own call ended early.
func isSubscription(r *http.Request) bool {
	return r.Header.Get("Mcp-Method") == "subscriptions/listen"
}

// watch returns r with a context that is cancelled on shutdown, with the cause errShuttingDown.
func (s subscriptions) watch(r *http.Request) (watched *http.Request, stop func() bool) {
	ctx, end := context.WithCancelCause(r.Context())
	return r.WithContext(ctx), context.AfterFunc(s.ended, func() { end(errShuttingDown) })
}

// endedByShutdown reports whether the gateway cut an event stream short in order to stop. Such a
// stream need not be aborted, because clients drop an unfinished event.
func endedByShutdown(r *http.Request, resp *http.Response) bool {
	return errors.Is(context.Cause(r.Context()), errShuttingDown) && resp.Header.Get("Content-Type") == "text/event-stream"
}
