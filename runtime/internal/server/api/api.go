// Package api is the /v1 management API. It only translates: each route hands
// the caller and the input to a feature, which decides what is allowed.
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

// API is the set of /v1 routes. Each feature's routes are added by a method.
type API struct {
	authenticator *access.Authenticator
	failures      *limit.Failures
	gate          *limit.Gate
	logger        *slog.Logger

	router chi.Router
	huma   huma.API
}

// New returns an API that serves only its own description so far.
func New(authenticator *access.Authenticator, failures *limit.Failures, gate *limit.Gate, version string, logger *slog.Logger) *API {
	a := &API{authenticator: authenticator, failures: failures, gate: gate, logger: logger, router: chi.NewRouter()}
	a.router.NotFound(httpx.NotFound)
	a.router.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		httpx.Refuse(w, http.StatusMethodNotAllowed, httpx.Problem{Error: "this route does not take that method", Code: "method_not_allowed"})
	})
	a.huma = humachi.New(restOfPathRouter{a.router.With(a.authenticate)}, humaConfig(version))
	a.router.Get("/v1/openapi.json", a.describe)
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	a.router.ServeHTTP(w, r)
}

func (a *API) describe(w http.ResponseWriter, _ *http.Request) {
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

// writeJSON fails only for a value that cannot be encoded. A failed write means
// that the caller has left, to which huma would react with a second status or a panic.
func writeJSON(w io.Writer, value any) error {
	err := json.MarshalWrite(w, value, json.Deterministic(true))
	if _, gone := errors.AsType[*net.OpError](err); gone {
		return nil
	}
	return err
}

// schemaName puts the package in the name, since many features have a List.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return hint
	}
	return t.String()
}

// orEmpty reads a body that may be left out.
func orEmpty[T any](body *T) (value T) {
	if body != nil {
		value = *body
	}
	return value
}

func (a *API) explain(ctx context.Context, err error) *fault.Error {
	return httpx.Explain(ctx, a.logger, "API", err)
}

// restOfPathRouter gives chi a wildcard where OpenAPI has the parameter {path}.
type restOfPathRouter struct{ chi.Router }

func (router restOfPathRouter) MethodFunc(method, pattern string, handler http.HandlerFunc) {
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
