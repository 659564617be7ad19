// Package oauth is the HTTP side of the built-in authorization server: the metadata documents, and
// the endpoints that clients call. It only parses requests and writes responses. Package authserver
// makes the decisions, and the dashboard asks the user for consent.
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

// registrationsPerMinute limits client registrations per IP address.
const registrationsPerMinute = 120

// Server serves the OAuth endpoints.
type Server struct {
	auth          *authserver.Service
	proxies       httpx.Proxies
	logger        *slog.Logger
	registrations *limit.Budgets
}

// New returns a Server.
func New(auth *authserver.Service, proxies httpx.Proxies, logger *slog.Logger) *Server {
	return &Server{auth: auth, proxies: proxies, logger: logger, registrations: limit.NewBudgets(registrationsPerMinute, 0, 0)}
}

// Routes adds the endpoints, and the metadata of each resource registered so far. The routes match
// every method, so that the router's middleware can answer a CORS preflight.
func (s *Server) Routes(router chi.Router) {
	router.Handle(MetadataPath, s.endpoint(http.MethodGet, s.serveServerMetadata))
	for _, resource := range s.auth.Resources() {
		router.Handle(ResourceMetadataPath(resource.Path), s.endpoint(http.MethodGet, s.resourceMetadataHandler(resource)))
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
			writeError(w, http.StatusMethodNotAllowed, authserver.CodeInvalidRequest, "this endpoint takes only "+method)
		} else if err := serve(w, r); err != nil {
			s.writeFault(w, r, err)
		}
	}
}

// writeFault writes any error as an OAuth error response.
func (s *Server) writeFault(w http.ResponseWriter, r *http.Request, err error) {
	f := httpx.ToFault(r.Context(), s.logger, "OAuth", err)
	status, code := httpx.Status(f.Kind), f.Code
	switch {
	case code == authserver.CodeInvalidClient:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="dewee"`)
	case f.Kind == fault.KindUnavailable:
		code = authserver.CodeUnavailable
		httpx.RetryAfter(w, time.Second)
	case f.Kind == fault.KindInternal:
		code = "server_error"
	case f.Kind != fault.KindInvalid, code == "invalid_input":
		code = authserver.CodeInvalidRequest
	}
	writeError(w, status, code, f.Message)
}

func writeError(w http.ResponseWriter, status int, code, description string) {
	// RFC 6749 limits a description to ASCII without double quotes and backslashes.
	plain := strings.Map(func(r rune) rune {
		if r == '"' {
			return '\''
		}
		if r < ' ' || r > '~' || r == '\\' {
			return '?'
		}
		return r
	}, description)
	writeJSON(w, status, map[string]string{"error": code, "error_description": plain})
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.MarshalWrite(w, body, json.Deterministic(true)) //nolint:errcheck // fails only if the client has gone
}
