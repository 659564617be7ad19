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

// anyKey opens a route to keys that hold no operator scope.
const anyKey = access.AllScopes

// route is a method, a path and what they do. A path that ends in {path} takes
// slashes there.
type route struct {
	method, path, summary string

	// needs is the least scope with which a request can succeed. It is checked
	// before the body is read, and the feature may then ask for more. If zero, it
	// is operator.read for a GET and operator.admin for any other method.
	needs   access.Scopes
	status  int   // 200, if zero
	maxBody int64 // defaultMaxBody, if zero

	// costly marks work that can keep a core busy, such as a search.
	costly bool
	// lasting marks work that stays open, and whose feature limits how much of it there is.
	lasting bool

	// responses describes the answers, where the output's type cannot.
	responses map[string]*huma.Response
}

func (r route) bodyLimit() int64 { return cmp.Or(r.maxBody, defaultMaxBody) }

// A request is one that has been authorised and counted. Its body is still unread.
type request struct {
	access.Caller

	w         http.ResponseWriter
	r         *http.Request
	described *huma.RequestBody
}

type requestKey struct{}

type body[T any] struct{ Body T }

// handle adds a route that answers with JSON.
func handle[In, Out any](a *API, r route, run func(context.Context, access.Caller, *In) (Out, error)) {
	handleRaw(a, r, func(ctx context.Context, caller access.Caller, in *In) (*body[Out], error) {
		out, err := run(ctx, caller, in)
		return &body[Out]{Body: out}, err
	})
}

// handleRaw adds a route whose output is a huma response, with headers or
// bytes. This is the one place where a feature's error becomes HTTP.
func handleRaw[In, Out any](a *API, r route, run func(context.Context, access.Caller, *In) (*Out, error)) {
	operation, takesBody := a.operation(r), bodyField(new(In)).IsValid()
	if takesBody {
		operation.Extensions = map[string]any{"x-max-body-bytes": r.bodyLimit()}
		leaveBodyUnread(&operation)
	}
	huma.Register(a.huma, operation, func(ctx context.Context, in *In) (out *Out, err error) {
		admitted := ctx.Value(requestKey{}).(*request)
		err = a.work(ctx, r, admitted, bodyField(in), func() (err error) {
			out, err = run(ctx, admitted.Caller, in)
			return err
		})
		if err != nil {
			return nil, newError(a.explain(ctx, err))
		}
		return out, nil
	})
}

// work reads the body into its field, if the route has one, and then runs. Large
// and costly requests first wait their turn.
func (a *API) work(ctx context.Context, r route, admitted *request, field reflect.Value, run func() error) error {
	if field.IsValid() {
		most := r.bodyLimit()
		if admitted.longestBody(most) > defaultMaxBody {
			done, err := a.gate.Upload(ctx, admitted.Principal)
			if err != nil {
				return err
			}
			defer done()
		}
		data, err := admitted.readBody(most)
		if err == nil {
			err = a.compute(ctx, admitted, len(data) > cheapBody, func() error { return a.decode(admitted, data, field) })
		}
		if err != nil {
			return err
		}
	}
	return a.compute(ctx, admitted, r.costly, run)
}

func (a *API) compute(ctx context.Context, admitted *request, costly bool, run func() error) error {
	if costly {
		done, err := a.gate.Compute(ctx, admitted.Principal)
		if err != nil {
			return err
		}
		defer done()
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

// admit checks the caller's limits and scope, before anything of the request is parsed.
func (a *API) admit(r route) func(huma.Context, func(huma.Context)) {
	return func(exchange huma.Context, next func(huma.Context)) {
		admitted := &request{Caller: exchange.Context().Value(callerKey{}).(access.Caller), described: exchange.Operation().RequestBody}
		admitted.r, admitted.w = humachi.Unwrap(exchange)
		leave, err := a.enter(r, admitted.Principal)
		if err == nil {
			defer leave()
			err = r.authorize(admitted.Principal)
		}
		if err != nil {
			httpx.Fail(admitted.w, a.explain(exchange.Context(), err))
			return
		}
		next(huma.WithValue(exchange, requestKey{}, admitted))
	}
}

func (a *API) enter(r route, p access.Principal) (leave func(), err error) {
	if r.lasting {
		return func() {}, a.gate.Count(p)
	}
	return a.gate.Enter(p)
}

func (r route) authorize(p access.Principal) error {
	switch {
	case r.needs == anyKey:
		return nil
	case !p.Scopes.HasAny(access.OperatorScopes):
		return fault.Forbidden("this key is for MCP clients; in this API it can only rotate itself")
	case r.method == http.MethodGet:
		return p.Require(cmp.Or(r.needs, access.OperatorRead))
	default:
		return p.Require(cmp.Or(r.needs, access.OperatorAdmin))
	}
}
