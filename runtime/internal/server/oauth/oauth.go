// Package oauth is the HTTP side of the built-in authorization server: the
// metadata documents, and the endpoints that clients call. It only translates;
// package grant decides, and the dashboard asks the user.
package oauth

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// The paths of the authorization server. The dashboard serves AuthorizePath.
const (
	MetadataPath  = "/.well-known/oauth-authorization-server"
	AuthorizePath = "/oauth/authorize"
	TokenPath     = "/oauth/token"
	RegisterPath  = "/oauth/register"
	RevokePath    = "/oauth/revoke"
)

// registrationsPerMinute is for each address.
const registrationsPerMinute = 120

// Server answers OAuth clients.
type Server struct {
	grants        *authserver.Service
	proxies       httpx.Proxies
	logger        *slog.Logger
	registrations *limit.Budgets
}

// New returns the server.
func New(grants *authserver.Service, proxies httpx.Proxies, logger *slog.Logger) *Server {
	return &Server{grants: grants, proxies: proxies, logger: logger, registrations: limit.NewBudgets(registrationsPerMinute, 0, 0)}
}

// Routes adds the endpoints, and a document for each resource that is protected by now.
// They take every method, so that the router's middleware can answer a preflight.
func (s *Server) Routes(router chi.Router) {
	router.Handle(MetadataPath, s.endpoint(http.MethodGet, s.describeServer))
	for _, resource := range s.grants.Resources() {
		router.Handle(DocumentPath(resource.Path), s.endpoint(http.MethodGet, s.describeResource(resource)))
	}
	router.Handle(RegisterPath, s.endpoint(http.MethodPost, s.register))
	router.Handle(TokenPath, s.endpoint(http.MethodPost, s.token))
	router.Handle(RevokePath, s.endpoint(http.MethodPost, s.revoke))
}

type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) endpoint(method string, serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if allowed := r.Method == method || (r.Method == http.MethodHead && method == http.MethodGet); !allowed {
			w.Header().Set("Allow", method)
			refuse(w, http.StatusMethodNotAllowed, authserver.CodeInvalidRequest, "this endpoint takes only "+method)
		} else if err := serve(w, r); err != nil {
			s.fail(w, r, err)
		}
	}
}

// fail is the one place where an error becomes an OAuth error response.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	told := httpx.Explain(r.Context(), s.logger, "OAuth", err)
	status, code := httpx.Status(told.Kind), told.Code
	switch {
	case code == authserver.CodeInvalidClient:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="dewee"`)
	case told.Kind == fault.KindUnavailable:
		code = authserver.CodeUnavailable
		httpx.RetryAfter(w, time.Second)
	case told.Kind == fault.KindInternal:
		code = "server_error"
	case told.Kind != fault.KindInvalid, code == "invalid_input":
		code = authserver.CodeInvalidRequest
	}
	refuse(w, status, code, told.Message)
}

func refuse(w http.ResponseWriter, status int, code, description string) {
	// RFC 6749 keeps a description to ASCII without quotes and backslashes.
	plain := strings.Map(func(r rune) rune {
		if r == '"' {
			return '\''
		}
		if r < ' ' || r > '~' || r == '\\' {
			return '?'
		}
		return r
	}, description)
	answer(w, status, map[string]string{"error": code, "error_description": plain})
}

func answer[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.MarshalWrite(w, body, json.Deterministic(true)) //nolint:errcheck // only a client that has gone fails it
}
