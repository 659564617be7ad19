package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// TenantHeader chooses the workspace that the gateway token acts in. Other credentials cannot choose.
const TenantHeader = "X-GoClaw-Tenant-Id"

type callerKey struct{}

// authenticate runs after routing and before the body is read. It looks up the route's {agent} in
// the same database read as the credential.
func (a *API) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := access.Bearer(r)
		if secret == "" {
			httpx.WriteMissingToken(w, r, nil)
			return
		}
		caller, err := a.authenticator.API(secret, r.Header.Get(TenantHeader), chi.URLParam(r, "agent"))
		if _, refused := errors.AsType[*access.Refusal](err); refused {
			a.rejectToken(w, r, secret)
			return
		}
		if err == nil {
			err = cmp.Or(httpx.CheckText(r), checkQuery(r))
		}
		if err != nil {
			httpx.WriteFault(w, a.toFault(r.Context(), err))
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

// checkQuery rejects a malformed or repeated parameter and, except in a GET, an empty one. These would otherwise be
// ignored, and a request that silently lost its dry_run or user_id would delete the wrong thing.
func checkQuery(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fault.Invalid("the query is malformed: join its parameters with &, and percent-encode their values")
	}
	for name, values := range query {
		switch {
		case len(values) > 1:
			return fault.Invalid("the query has %.100q more than once", name)
		case values[0] == "" && r.Method != http.MethodGet:
			return fault.Invalid("the query has %.100q with no value; give it one, or leave it out", name)
		}
	}
	return nil
}

// rejectToken responds with 401, or with 429 once the same token has failed too often.
func (a *API) rejectToken(w http.ResponseWriter, r *http.Request, secret access.Secret) {
	wait := a.failures.CountUnknown(secret.Digest(), time.Now())
	if wait == 0 {
		httpx.WriteInvalidToken(w, r, nil)
		return
	}
	httpx.RetryAfter(w, wait)
	httpx.WriteProblem(w, http.StatusTooManyRequests, httpx.Problem{Error: "this token has failed too often", Code: "too_many_failures"})
}
