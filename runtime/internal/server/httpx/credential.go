package httpx

import (
	"net/http"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

const challenge = `Bearer realm="dewee"`

// SignIn returns the WWW-Authenticate parameters that tell an OAuth client where to sign in, each
// preceded by a comma. It is nil for an endpoint that accepts only keys.
type SignIn func(*http.Request) string

func (s SignIn) challenge(r *http.Request) string {
	if s == nil {
		return challenge
	}
	return challenge + s(r)
}

// WriteMissingToken sends a 401 for a request that has no bearer token.
func WriteMissingToken(w http.ResponseWriter, r *http.Request, signIn SignIn) {
	w.Header().Set("WWW-Authenticate", signIn.challenge(r))
	WriteProblem(w, http.StatusUnauthorized, Problem{Error: "send a key in the header Authorization: Bearer KEY", Code: "unauthorized"})
}

// WriteInvalidToken sends a 401 for an invalid token. The response depends only on the token's form, so
// it does not reveal whether the token was ever a real key.
func WriteInvalidToken(w http.ResponseWriter, r *http.Request, signIn SignIn) {
	message := "the token is not valid here: it is unknown, revoked or expired, or it lacks the scope for this endpoint"
	if access.Bearer(r).IsUnexpandedVariable() {
		variable := "DEWEE_MCP_TOKEN"
		if strings.Contains(string(access.Bearer(r)), "WORKSPACE") {
			variable = "DEWEE_WORKSPACE_TOKEN"
		}
		message = "the token is the name of an environment variable, not its value: set " + variable + " where the client starts, then restart the client"
	}
	w.Header().Set("WWW-Authenticate", signIn.challenge(r)+`, error="invalid_token", error_description="`+message+`"`)
	WriteProblem(w, http.StatusUnauthorized, Problem{Error: message, Code: "unauthorized"})
}
