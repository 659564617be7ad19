// Package mcpserver serves MCP over streamable HTTP, in the 2026-07-28 revision
// and the 2025 ones, with no state between requests.
//
// Each endpoint is this one pipeline, with an authenticator and a surface of its own.
// A request passes, in this order: credential, rate limit, agent, protocol,
// tool, trace. Its body is read only once its caller is known, and parsed only
// once. mcp-go supplies the protocol's vocabulary, version negotiation and
// header rules; the transport is ours, because what a caller may list, call,
// cancel or hear depends on the credential of each request.
package mcpserver

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// Options say what an endpoint serves, and to whom.
type Options struct {
	Authenticate Authenticator
	SignIn       httpx.SignIn
	// Instructions, if set, tell the caller's model how to use this server.
	Instructions func(context.Context, access.Caller) (string, error)

	Surface   tool.Surface
	Tools     *tool.Registry
	Resources []tool.Resources
	Limits    config.PublicMCP
	// Redis, if set, makes the budgets hold across replicas.
	Redis *limit.Redis

	// Traces gets each call on Channel. It is nil if the calls are steps of work that traces them itself.
	Traces  *trace.Recorder
	Channel string
	Proxies httpx.Proxies
	Version string
	Logger  *slog.Logger
}

// Endpoint is an MCP endpoint. Paths that share one share its budgets.
type Endpoint struct {
	Options

	budgets  *limit.Meter
	failures *limit.Failures

	modernFields []byte   // opens every 2026 result
	toolLists    sync.Map // access.Scopes → encoded tools
	closing      context.Context
	endStreams   context.CancelFunc
}

// New returns an endpoint.
func New(options Options) *Endpoint {
	limits := options.Limits
	allowance := limit.Allowance{
		RequestsPerMinute: limits.RequestsPerMinute, Calls: limits.MaxConcurrentToolCalls, Streams: limits.MaxStreams,
		TenantRequestsPerMinute: limits.TenantRequestsPerMinute, TenantCalls: limits.TenantMaxConcurrentToolCalls,
	}
	e := &Endpoint{
		Options:  options,
		budgets:  limit.NewMeter(options.Channel, allowance, options.Redis),
		failures: limit.NewFailures(limits.FailuresPerMinute, limits.GlobalFailuresPerMinute),
	}
	e.modernFields = modernFields(e.serverInfo())
	e.closing, e.endStreams = context.WithCancel(context.Background())
	return e
}

// EndStreams closes every subscription, so that the server can stop.
func (e *Endpoint) EndStreams() { e.endStreams() }

// Sweep forgets the counters of idle credentials.
func (e *Endpoint) Sweep(now time.Time) {
	e.budgets.Sweep(now)
	e.failures.Sweep(now)
}

// exchange is one admitted request and its reply.
type exchange struct {
	reply

	r       *http.Request
	caller  Admission
	message message
	arrived time.Time
}

// spender names the counters that the caller draws on. A rotated key keeps them.
func (x *exchange) spender() limit.Spender {
	return limit.Spender{Tenant: x.caller.TenantID, Credential: cmp.Or(x.caller.Budget, x.caller.KeyID)}
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{reply: reply{w: w}, r: r, arrived: time.Now()}
	if !e.admit(x) {
		return
	}
	body := bufferFor(r)
	defer returnBuffer(body)
	if err := httpx.ReadBody(w, r, int64(e.Limits.MaxBodyBytes), body); err != nil {
		httpx.Fail(w, e.explain(x, err))
		return
	}
	e.serve(x, body.Bytes())
}

func (e *Endpoint) startTrace(x *exchange, name string) *trace.Trace {
	started := trace.Start(e.Channel, name, x.caller.Caller)
	started.Address = e.Proxies.CallerAddress(x.r)
	started.Client = cmp.Or(x.message.Params.Meta.Client.String(), x.r.UserAgent())
	started.Origin = trace.OriginOf(x.r.Context())
	started.Parent = cmp.Or(trace.ParseParent(x.message.Params.Meta.Traceparent), started.Parent)
	return started
}

func (e *Endpoint) record(finished *trace.Trace) {
	if e.Traces != nil {
		e.Traces.Record(finished)
	}
}

func (e *Endpoint) explain(x *exchange, err error) *fault.Error {
	return httpx.Explain(x.r.Context(), e.Logger, "MCP", err)
}
