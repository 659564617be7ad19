package api

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/web"
)

const (
	defaultMaxBody = 1 << 20
	// bodyTimeout lets the largest upload through on a slow link.
	bodyTimeout = time.Minute

	// anyKey opens a route to keys that hold no operator scope.
	anyKey = access.AllScopes
)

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
}

func (a *API) operation(r route) huma.Operation {
	return huma.Operation{
		OperationID:     strings.ReplaceAll(strings.ToLower(r.summary), " ", "-"),
		Method:          r.method,
		Path:            r.path,
		Summary:         r.summary,
		Tags:            []string{strings.Split(r.path, "/")[2]},
		DefaultStatus:   r.status,
		MaxBodyBytes:    cmp.Or(r.maxBody, defaultMaxBody),
		BodyReadTimeout: bodyTimeout,
		Middlewares: huma.Middlewares{func(exchange huma.Context, next func(huma.Context)) {
			request, w := humachi.Unwrap(exchange)
			if err := r.authorize(request.Context().Value(callerKey{}).(access.Caller)); err != nil {
				web.Fail(w, a.explain(request.Context(), err))
				return
			}
			next(exchange)
		}},
	}
}

func (r route) authorize(caller access.Caller) error {
	switch {
	case r.needs == anyKey:
		return nil
	case !caller.Scopes.HasAny(access.OperatorScopes):
		return fault.Forbidden("this key is for MCP clients; in this API it can only rotate itself")
	case r.method == http.MethodGet:
		return caller.Require(cmp.Or(r.needs, access.OperatorRead))
	default:
		return caller.Require(cmp.Or(r.needs, access.OperatorAdmin))
	}
}
