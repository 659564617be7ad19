package mcpserver

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// AgentHeader selects the agent of a request, as the parameter agent also does.
const AgentHeader = "X-Dewee-Agent"

// Authenticator admits a request by its bearer token and any other headers, or
// returns an *access.Refusal. It must not read the body.
type Authenticator func(r *http.Request, secret access.Secret) (Admission, error)

// Admission is who an admitted request comes from, and how to serve it.
type Admission struct {
	access.Caller

	// Budget names the counters that it draws on, if they are not its key's.
	Budget string
	// Tools, if set, runs its calls in place of the endpoint's registry.
	Tools tool.Runner
}

// ByBearer is the authenticator of an endpoint whose callers present a token
// alone, and may select an agent.
func ByBearer(admit func(secret access.Secret, agent string) (access.Caller, error)) Authenticator {
	return func(r *http.Request, secret access.Secret) (Admission, error) {
		caller, err := admit(secret, agentSelector(r))
		return Admission{Caller: caller}, err
	}
}

// admit decides all that can be decided from the headers. If it returns false,
// it has answered.
func (e *Endpoint) admit(x *exchange) bool {
	w, r := x.w, x.r
	secret := access.Bearer(r)
	if secret == "" {
		httpx.AskForToken(w, r, e.SignIn)
		return false
	}
	var err error
	x.caller, err = e.Authenticate(r, secret)
	if refusal, refused := errors.AsType[*access.Refusal](err); refused {
		e.refuseCredential(x, secret, refusal)
		return false
	}
	if err != nil {
		httpx.Fail(w, e.explain(x, err))
		return false
	}
	if spent, wait := e.budgets.Request(x.spender(), x.arrived); spent != "" {
		overLimit(w, "rate_limited", wait, "this "+string(spent)+" has made too many requests")
		return false
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		httpx.Refuse(w, http.StatusMethodNotAllowed, httpx.Problem{Error: "this server is stateless, and takes only POST", Code: "method_not_allowed"})
		return false
	}
	if err := httpx.CheckText(r); err != nil {
		httpx.Fail(w, e.explain(x, err))
		return false
	}
	if x.caller.Agent.ID == "" {
		httpx.Refuse(w, http.StatusNotFound, httpx.Problem{Error: "agent not found"})
		return false
	}
	return true
}

func agentSelector(r *http.Request) string {
	if header := r.Header.Get(AgentHeader); header != "" || r.URL.RawQuery == "" {
		return header
	}
	// url.ParseQuery drops a pair with a semicolon, which would select the default agent.
	query, _ := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	return query.Get("agent")
}

func (e *Endpoint) refuseCredential(x *exchange, secret access.Secret, refusal *access.Refusal) {
	var wait time.Duration
	if refusal.Reason == "" || e.Traces == nil {
		wait = e.failures.Unknown(secret.Digest(), x.arrived)
	} else {
		x.caller.Principal = refusal.Key
		attempt := e.startTrace(x, "authentication")
		attempt.Status, attempt.Reason = trace.Refused, refusal.Reason
		var firstOverID string
		if wait, firstOverID = e.failures.RealKey(secret.Digest(), attempt.ID, x.arrived); wait == 0 {
			e.Traces.Record(attempt)
		} else {
			attempt.ID = firstOverID
			e.Traces.Count(attempt)
		}
	}
	if wait > 0 {
		overLimit(x.w, "too_many_failures", wait, "this token has failed too often")
		return
	}
	httpx.RefuseToken(x.w, x.r, e.SignIn)
}

func overLimit(w http.ResponseWriter, code string, wait time.Duration, why string) {
	httpx.RetryAfter(w, wait)
	httpx.Refuse(w, http.StatusTooManyRequests, httpx.Problem{Error: code, Code: code, Message: why})
}
