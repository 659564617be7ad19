package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// noScopeNeeded, as a route's scope, also admits keys that have no operator scope.
const noScopeNeeded = access.AllScopes

// A route describes one operation. If its path ends in {path}, that parameter may contain slashes.
type route struct {
	method, path string
	summary      string // also yields the OpenAPI operation id, so rewording it changes generated clients

	// scope is the least that a caller needs. It is checked before the body is read, and the feature
	// may require more. The default is operator.read for a GET, and operator.admin otherwise.
	scope   access.Scopes
	status  int   // 200, if zero
	maxBody int64 // defaultMaxBody, if zero

	// cpuHeavy marks work that can keep a core busy, such as a search. It waits for a CPU slot.
	cpuHeavy bool
	// longLived marks a request that stays open. It takes none of the caller's concurrency slots,
	// because its feature has a limit of its own. The rate limit still applies.
	longLived bool

	// responses describes the responses in the OpenAPI document, where the output type cannot.
	responses map[string]*huma.Response
}

func (r route) bodyLimit() int64 { return cmp.Or(r.maxBody, defaultMaxBody) }

// A request is an HTTP request that has passed authorization and the caller's limits.
// Its body is still unread.
type request struct {
	access.Caller

	w        http.ResponseWriter
	r        *http.Request
	bodySpec *huma.RequestBody
}

type requestKey struct{}

type body[T any] struct{ Body T }

// handle adds a route that responds with JSON.
func handle[In, Out any](a *API, r route, run func(context.Context, access.Caller, *In) (Out, error)) {
	handleRaw(a, r, func(ctx context.Context, caller access.Caller, in *In) (*body[Out], error) {
		out, err := run(ctx, caller, in)
		return &body[Out]{Body: out}, err
	})
}

// handleRaw adds a route whose output is a huma response struct, which can set headers or send
// bytes. It turns the feature's error into an HTTP response.
func handleRaw[In, Out any](a *API, r route, run func(context.Context, access.Caller, *In) (*Out, error)) {
	operation, takesBody := a.operation(r), bodyField(new(In)).IsValid()
	if takesBody {
		operation.Extensions = map[string]any{"x-max-body-bytes": r.bodyLimit()}
		bypassHumaBody(&operation)
	}
	huma.Register(a.huma, operation, func(ctx context.Context, in *In) (out *Out, err error) {
		req := ctx.Value(requestKey{}).(*request)
		err = a.decodeAndCall(ctx, r, req, bodyField(in), func() (err error) {
			out, err = run(ctx, req.Caller, in)
			return err
		})
		if err != nil {
			return nil, newError(a.toFault(ctx, err))
		}
		return out, nil
	})
}

// decodeAndCall reads and decodes the body into field, if the route takes one, and then calls handler. A large
// body first waits for an upload slot, and CPU-heavy work waits for a CPU slot.
func (a *API) decodeAndCall(ctx context.Context, r route, req *request, field reflect.Value, handler func() error) error {
	if field.IsValid() {
		limit := r.bodyLimit()
		if req.maxBodySize(limit) > defaultMaxBody {
			release, err := a.gate.AcquireUpload(ctx, req.Principal)
			if err != nil {
				return err
			}
			defer release()
		}
		data, err := req.readBody(limit)
		if err == nil {
			err = a.withCPUSlot(ctx, req, len(data) > maxCheapBody, func() error { return a.decode(req, data, field) })
		}
		if err != nil {
			return err
		}
	}
	return a.withCPUSlot(ctx, req, r.cpuHeavy, handler)
}

// withCPUSlot calls run. If cpuHeavy is true, it first waits for one of the caller's CPU slots.
func (a *API) withCPUSlot(ctx context.Context, req *request, cpuHeavy bool, run func() error) error {
	if cpuHeavy {
		release, err := a.gate.AcquireCPU(ctx, req.Principal)
		if err != nil {
			return err
		}
		defer release()
	}
	return run()
}

func (a *API) operation(r route) huma.Operation {
	return huma.Operation{
		OperationID:   strings.ReplaceAll(strings.ToLower(r.summary), " ", "-"),
		Method:        r.method,
		Path:          r.path,
		Summary:       r.summary,
		Tags:          []string{strings.Split(r.path, "/")[2]},
		DefaultStatus: r.status,
		Responses:     r.responses,
		Middlewares:   huma.Middlewares{a.admit(r)},
	}
}

// admit checks the caller's limits and scope before the request's parameters or body are parsed.
func (a *API) admit(r route) func(huma.Context, func(huma.Context)) {
	return func(hctx huma.Context, next func(huma.Context)) {
		req := &request{Caller: hctx.Context().Value(callerKey{}).(access.Caller), bodySpec: hctx.Operation().RequestBody}
		req.r, req.w = humachi.Unwrap(hctx)
		release, err := a.acquire(r, req.Principal)
		if err == nil {
			defer release()
			err = r.authorize(req.Principal)
		}
		if err != nil {
			httpx.WriteFault(req.w, a.toFault(hctx.Context(), err))
			return
		}
		next(huma.WithValue(hctx, requestKey{}, req))
	}
}

func (a *API) acquire(r route, p access.Principal) (release func(), err error) {
	if r.longLived {
		return func() {}, a.gate.Count(p)
	}
	return a.gate.Acquire(p)
}

func (r route) authorize(p access.Principal) error {
	switch {
	case r.scope == noScopeNeeded:
		return nil
	case !p.Scopes.HasAny(access.OperatorScopes):
		return fault.Forbidden("this key is for MCP clients; in this API it can only rotate itself")
	case r.method == http.MethodGet:
		return p.Require(cmp.Or(r.scope, access.OperatorRead))
	default:
		return p.Require(cmp.Or(r.scope, access.OperatorAdmin))
	}
}
