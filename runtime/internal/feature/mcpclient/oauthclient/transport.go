package oauthclient

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// refreshWait is how long a request waits for an early refresh before it uses the unexpired token.
	refreshWait = 2 * time.Second
	// refreshBackoff is how long to wait after a refresh that failed or did not help.
	refreshBackoff = 10 * time.Second
)

// Transport adds the owner's access token to requests for the server. It refreshes the token
// shortly before expiry, and once after a 401. If the server still rejects the token, the error is
// a fault with CodeRequired or CodeScope. If the owner has no token, a request with its own
// Authorization header passes through untouched.
//
// The Transport caches the token, so discard it when Options.OnTokenChange is called for its server.
func (s *Service) Transport(server Server, owner string, base http.RoundTripper) http.RoundTripper {
	endpoint, err := url.Parse(server.URL)
	if err != nil {
		return base // no request can match an invalid URL
	}
	return &transport{service: s, server: server, owner: owner, endpoint: endpoint, base: base}
}

type transport struct {
	service  *Service
	server   Server
	owner    string
	endpoint *url.URL
	base     http.RoundTripper

	cache atomic.Pointer[cachedToken] // nil until the first request
}

type cachedToken struct {
	token        *token   // nil if the owner has no token
	header       []string // the value of Authorization
	backoffUntil db.Time  // before this time, refresh only an expired token
}

func (t *transport) setCache(token *token, backoffUntil db.Time) *cachedToken {
	c := &cachedToken{token: token, backoffUntil: backoffUntil}
	if token != nil {
		c.header = []string{"Bearer " + token.Access}
	}
	t.cache.Store(c)
	return c
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !egress.SameOrigin(req.URL, t.endpoint) {
		return t.base.RoundTrip(req)
	}
	ctx := req.Context()
	cached, err := t.current(ctx)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	resp, err := t.base.RoundTrip(cached.authorize(req))
	if err != nil || (cached.token == nil && req.Header.Get("Authorization") != "") {
		return resp, err
	}
	// A 401 means that the request was not processed, so it is safe to resend. Retry up to twice: the
	// first retry may use a token that another replica stored, and which is stale too.
	for range 2 {
		if resp.StatusCode != http.StatusUnauthorized {
			break
		}
		next, err := t.tokenForRetry(ctx, cached)
		if err == nil && next == nil {
			break
		}
		resp.Body.Close()
		if err != nil {
			return nil, err
		}
		if resp, err = t.resend(req, next); err != nil {
			return nil, err
		}
		if cached = next; cached.token.justIssued {
			break
		}
	}
	return t.checkResponse(ctx, resp, cached)
}

func (c *cachedToken) authorize(req *http.Request) *http.Request {
	if c.token == nil {
		return req
	}
	authorized := *req
	authorized.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(authorized.Header, req.Header)
	authorized.Header["Authorization"] = c.header
	return &authorized
}

func (t *transport) resend(req *http.Request, cached *cachedToken) (_ *http.Response, err error) {
	retry := cached.authorize(req)
	if req.Body != nil && req.Body != http.NoBody {
		if req.GetBody == nil {
			return nil, unreachable("the token of %s has just been refreshed; try again", t.server.Name)
		}
		if retry.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.base.RoundTrip(retry)
}

// current returns the token to send, refreshing it first if it is about to expire.
func (t *transport) current(ctx context.Context) (*cachedToken, error) {
	c := t.cache.Load()
	if c == nil {
		stored, err := t.service.readToken(ctx, t.service.db, t.server, t.owner)
		if err != nil {
			return nil, err
		}
		c = t.setCache(stored, 0)
	}
	now := db.Now()
	switch {
	case c.token == nil || !c.token.needsRefresh(now):
		return c, nil
	case c.token.expired(now):
		return t.refresh(ctx, c)
	case c.token.Refresh == "" || now < c.backoffUntil:
		return c, nil
	}
	waitCtx, cancel := context.WithTimeout(ctx, refreshWait)
	defer cancel()
	next, err := t.refresh(waitCtx, c)
	if err != nil && t.cache.Load() == c {
		t.service.warn(err, "cannot refresh a token yet; it still works", t.server)
		return t.setCache(c.token, db.Now().Add(refreshBackoff)), nil
	}
	if err != nil {
		return t.current(ctx) // the cache changed meanwhile, so start again
	}
	return next, nil
}

func (t *transport) refresh(ctx context.Context, stale *cachedToken) (*cachedToken, error) {
	stored, err := t.service.refresh(ctx, t.server, t.owner, stale.token)
	if err != nil {
		return nil, err
	}
	next := t.setCache(stored, 0)
	if stored != nil && stored.Refresh == "" && stored.expired(db.Now()) {
		return nil, t.server.signInError(CodeRequired, "has a sign-in that has expired or been withdrawn")
	}
	return next, nil
}

// tokenForRetry returns a different token to send after a 401, or nil if there is none.
func (t *transport) tokenForRetry(ctx context.Context, rejected *cachedToken) (next *cachedToken, err error) {
	if rejected.token != nil && db.Now() >= rejected.backoffUntil {
		next, err = t.refresh(ctx, rejected)
	} else {
		t.cache.CompareAndSwap(rejected, nil) // another replica may have stored a newer token
		next, err = t.current(ctx)
	}
	if err != nil || next.token == nil {
		return nil, err
	}
	if rejected.token != nil && next.token.serial == rejected.token.serial {
		t.setCache(next.token, rejected.backoffUntil)
		return nil, nil
	}
	return next, nil
}

// checkResponse turns a 401, or a 403 with insufficient_scope, into a fault that asks for a sign-in.
func (t *transport) checkResponse(ctx context.Context, resp *http.Response, sent *cachedToken) (*http.Response, error) {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return resp, nil
	}
	c := parseChallenge(resp)
	if resp.StatusCode == http.StatusForbidden && !c.stepUp {
		return resp, nil
	}
	resp.Body.Close()
	if t.server.ID != "" {
		t.service.warn(t.service.recordChallenge(ctx, t.server, t.owner, c, sent.token), "cannot keep a server's OAuth challenge", t.server)
	}
	switch {
	case sent.token == nil:
		return nil, t.server.signInError(CodeRequired, "asks for a sign-in or an API key")
	case c.stepUp:
		return nil, t.scopeError(c.scopes, sent.token)
	}
	if now := db.Now(); now >= sent.backoffUntil {
		t.setCache(sent.token, now.Add(refreshBackoff))
	}
	return nil, t.server.signInError(CodeRequired, "refuses its token")
}

// scopeError describes an insufficient_scope challenge. It says so if the last sign-in already
// requested the scopes, since repeating that sign-in would not help.
func (t *transport) scopeError(needed []string, sent *token) error {
	if len(needed) == 0 {
		return fault.New(fault.KindConflict, CodeScope,
			"%s needs more scopes for this, and does not say which; an admin can name them with `dewee mcp oauth config %[1]s --scopes`, then run `dewee mcp oauth start %[1]s`", t.server.Name)
	}
	reason := "needs the scopes " + quoted(strings.Join(needed, " ")) + " for this"
	if len(difference(needed, sent.Grant.Requested)) == 0 {
		reason += ", which the last sign-in asked for in vain, so it may take another account"
	}
	return t.server.signInError(CodeScope, reason)
}
