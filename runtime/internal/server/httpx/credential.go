package httpx

import (
	"net/http"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

const challenge = `Bearer realm="dewee"`

// SignIn gives the parameters by which a challenge tells an OAuth client where to
// sign in, each after a comma. It is nil where only keys are taken.
type SignIn func(*http.Request) string

func (s SignIn) challenge(r *http.Request) string {
	if s == nil {
		return challenge
	}
	return challenge + s(r)
}

// AskForToken answers a request that carried no bearer token.
func AskForToken(w http.ResponseWriter, r *http.Request, signIn SignIn) {
	w.Header().Set("WWW-Authenticate", signIn.challenge(r))
	Refuse(w, http.StatusUnauthorized, Problem{Error: "send a key in the header Authorization: Bearer KEY", Code: "unauthorized"})
}

// RefuseToken answers a request whose token does not admit it. The answer
// depends only on how the token looks, never on whether it once was a key.
func RefuseToken(w http.ResponseWriter, r *http.Request, signIn SignIn) {
	why := "the token is not valid here: it is unknown, revoked or expired, or it lacks the scope for this endpoint"
	if access.Bearer(r).IsUnexpandedVariable() {
		variable := "DEWEE_MCP_TOKEN"
		if strings.Contains(string(access.Bearer(r)), "WORKSPACE") {
			variable = "DEWEE_WORKSPACE_TOKEN"
		}
		why = "the token is the name of an environment variable, not its value: set " + variable + " where the client starts, then restart the client"
	}
	w.Header().Set("WWW-Authenticate", signIn.challenge(r)+`, error="invalid_token", error_description="`+why+`"`)
	Refuse(w, http.StatusUnauthorized, Problem{Error: why, Code: "unauthorized"})
}
