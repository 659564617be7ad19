// Package api is the /v1 management API. It translates between HTTP and Go: each route checks the caller's limits
// and a minimum scope, and passes the caller and the input to a feature, which decides what is allowed. Every
// operation has a method in package cli/client, whose tests fail if one is missing.
package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// API serves the /v1 routes. Each feature's routes are added by a method, such as Keys.
type API struct {
	authenticator *access.Authenticator
	failures      *limit.Failures
	gate          *limit.Gate
	logger        *slog.Logger

	router chi.Router
	huma   huma.API
}

// New returns an API whose only route so far is its OpenAPI document.
func New(authenticator *access.Authenticator, failures *limit.Failures, gate *limit.Gate, version string, logger *slog.Logger) *API {
	a := &API{authenticator: authenticator, failures: failures, gate: gate, logger: logger, router: chi.NewRouter()}
	a.router.NotFound(httpx.NotFound)
	a.router.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		httpx.WriteProblem(w, http.StatusMethodNotAllowed, httpx.Problem{Error: "this route does not take that method", Code: "method_not_allowed"})
	})
	a.huma = humachi.New(wildcardRouter{a.router.With(a.authenticate)}, humaConfig(version))
	a.router.Get("/v1/openapi.json", a.serveOpenAPI)
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	a.router.ServeHTTP(w, r)
}

func (a *API) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.MarshalWrite(w, a.huma.OpenAPI()); err != nil {
		a.logger.Warn("cannot send the API's description", "error", err)
	}
}

func humaConfig(version string) huma.Config {
	config := huma.DefaultConfig("Dewee", version)
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelled dry_run must not run for real
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"bearer": {}}}
	strictJSON := huma.Format{
		Marshal:   writeJSON,
		Unmarshal: func(data []byte, into any) error { return text.UnmarshalJSON(data, into) },
	}
	config.Formats = map[string]huma.Format{"application/json": strictJSON, "json": strictJSON}
	return config
}

// writeJSON fails only if value cannot be encoded. It ignores a network error, which means that the
// client has gone: huma would react by writing a second status, or by panicking.
func writeJSON(w io.Writer, value any) error {
	err := json.MarshalWrite(w, value, json.Deterministic(true))
	if _, gone := errors.AsType[*net.OpError](err); gone {
		return nil
	}
	return err
}

// schemaName includes the package in a schema's name, because many features have a type named List.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return hint
	}
	return t.String()
}

// orZero returns an optional body, or the zero value if the request had none.
func orZero[T any](body *T) (value T) {
	if body != nil {
		value = *body
	}
	return value
}

func (a *API) toFault(ctx context.Context, err error) *fault.Error {
	return httpx.ToFault(ctx, a.logger, "API", err)
}

// wildcardRouter lets a final {path} parameter contain slashes. OpenAPI has no wildcards, so the
// pattern is changed to chi's * only when the route is registered.
type wildcardRouter struct{ chi.Router }

func (router wildcardRouter) MethodFunc(method, pattern string, handler http.HandlerFunc) {
	prefix, takesRest := strings.CutSuffix(pattern, "{path}")
	if !takesRest {
		router.Router.MethodFunc(method, pattern, handler)
		return
	}
	router.Router.MethodFunc(method, prefix+"*", func(w http.ResponseWriter, r *http.Request) {
		r.SetPathValue("path", chi.URLParam(r, "*"))
		handler(w, r)
	})
}
