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
	// patience is how long a call waits for a refresh while its token still works.
	patience = 2 * time.Second
	// pause spaces out refreshes that did not help, so that a broken party is not hammered.
	pause = 10 * time.Second
)

// Transport adds the owner's token to requests for the server. It refreshes the
// token ahead of its end, and once after a 401; a refusal that remains becomes a
// fault with CodeRequired or CodeScope. Without a token, a request that has an
// Authorization header of its own is left alone.
//
// A warm call touches no database, so the Transport must be discarded when
// Options.Changed is called for its server.
func (s *Service) Transport(server Server, owner string, base http.RoundTripper) http.RoundTripper {
	endpoint, err := url.Parse(server.URL)
	if err != nil {
		return base // no request can be for this server
	}
	return &transport{service: s, server: server, owner: owner, endpoint: endpoint, base: base}
}

type transport struct {
	service  *Service
	server   Server
	owner    string
	endpoint *url.URL
	base     http.RoundTripper

	held atomic.Pointer[held] // nil until the first request
}

// held is a transport's copy of what is stored.
type held struct {
	token       *token // nil if there is none
	header      []string
	pausedUntil db.Time
}

func (t *transport) hold(token *token, pausedUntil db.Time) *held {
	h := &held{token: token, pausedUntil: pausedUntil}
	if token != nil {
		h.header = []string{"Bearer " + token.Access}
	}
	t.held.Store(h)
	return h
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !egress.SameOrigin(request.URL, t.endpoint) {
		return t.base.RoundTrip(request)
	}
	ctx := request.Context()
	using, err := t.current(ctx)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	response, err := t.base.RoundTrip(using.authorize(request))
	if err != nil || (using.token == nil && request.Header.Get("Authorization") != "") {
		return response, err
	}
	// A 401 means that the request was not carried out, so it is safe to send again.
	// The first try may only catch up with another replica, whose token is stale too.
	for range 2 {
		if response.StatusCode != http.StatusUnauthorized {
			break
		}
		next, err := t.afterRefusal(ctx, using)
		if err == nil && next == nil {
			break
		}
		response.Body.Close()
		if err != nil {
			return nil, err
		}
		if response, err = t.resend(request, next); err != nil {
			return nil, err
		}
		if using = next; using.token.justIssued {
			break
		}
	}
	return t.judge(ctx, response, using)
}

func (h *held) authorize(request *http.Request) *http.Request {
	if h.token == nil {
		return request
	}
	authorized := *request
	authorized.Header = make(http.Header, len(request.Header)+1)
	maps.Copy(authorized.Header, request.Header)
	authorized.Header["Authorization"] = h.header
	return &authorized
}

func (t *transport) resend(request *http.Request, using *held) (_ *http.Response, err error) {
	again := using.authorize(request)
	if request.Body != nil && request.Body != http.NoBody {
		if request.GetBody == nil {
			return nil, unreachable("the token of %s has just been refreshed; try again", t.server.Name)
		}
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.base.RoundTrip(again)
}

// current returns the token to send, which it refreshes first if that is due.
func (t *transport) current(ctx context.Context) (*held, error) {
	h := t.held.Load()
	if h == nil {
		stored, err := t.service.readToken(ctx, t.service.db, t.server, t.owner)
		if err != nil {
			return nil, err
		}
		h = t.hold(stored, 0)
	}
	now := db.Now()
	switch {
	case h.token == nil || !h.token.due(now):
		return h, nil
	case h.token.expired(now):
		return t.renew(ctx, h)
	case h.token.Refresh == "" || now < h.pausedUntil:
		return h, nil
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	next, err := t.renew(waiting, h)
	if err != nil && t.held.Load() == h {
		t.service.warn(err, "cannot refresh a token yet; it still works", t.server)
		return t.hold(h.token, db.At(time.Now().Add(pause))), nil
	}
	if err != nil {
		return t.current(ctx) // the token ended, or another call has settled it
	}
	return next, nil
}

func (t *transport) renew(ctx context.Context, stale *held) (*held, error) {
	stored, err := t.service.renew(ctx, t.server, t.owner, stale.token)
	if err != nil {
		return nil, err
	}
	next := t.hold(stored, 0)
	if stored != nil && stored.Refresh == "" && stored.expired(db.Now()) {
		return nil, t.server.needsSignIn(CodeRequired, "has a sign-in that has expired or been withdrawn")
	}
	return next, nil
}

// afterRefusal returns another token to try, or nil if there is none.
func (t *transport) afterRefusal(ctx context.Context, refused *held) (next *held, err error) {
	if refused.token != nil && db.Now() >= refused.pausedUntil {
		next, err = t.renew(ctx, refused)
	} else {
		t.held.CompareAndSwap(refused, nil) // another replica may have stored a better one
		next, err = t.current(ctx)
	}
	if err != nil || next.token == nil {
		return nil, err
	}
	if refused.token != nil && next.token.serial == refused.token.serial {
		t.hold(next.token, refused.pausedUntil)
		return nil, nil
	}
	return next, nil
}

// judge passes a response on, unless it is a refusal that signing in could cure.
func (t *transport) judge(ctx context.Context, response *http.Response, sent *held) (*http.Response, error) {
	if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return response, nil
	}
	asked := challengeOf(response)
	if response.StatusCode == http.StatusForbidden && !asked.stepUp {
		return response, nil
	}
	response.Body.Close()
	if t.server.ID != "" {
		t.service.warn(t.service.note(ctx, t.server, t.owner, asked, sent.token), "cannot keep a server's OAuth challenge", t.server)
	}
	switch {
	case sent.token == nil:
		return nil, t.server.needsSignIn(CodeRequired, "asks for a sign-in or an API key")
	case asked.stepUp:
		return nil, t.lacksScopes(asked.scopes, sent.token)
	}
	if now := time.Now(); db.At(now) >= sent.pausedUntil {
		t.hold(sent.token, db.At(now.Add(pause)))
	}
	return nil, t.server.needsSignIn(CodeRequired, "refuses its token")
}

// lacksScopes does not send an admin round in a circle for scopes that were asked for already.
func (t *transport) lacksScopes(needed []string, sent *token) error {
	if len(needed) == 0 {
		return fault.New(fault.KindConflict, CodeScope,
			"%s needs more scopes for this, and does not say which; an admin can name them with `dewee mcp oauth config %[1]s --scopes`, then run `dewee mcp oauth start %[1]s`", t.server.Name)
	}
	why := "needs the scopes " + quoted(strings.Join(needed, " ")) + " for this"
	if len(without(needed, sent.Grant.Requested)) == 0 {
		why += ", which the last sign-in asked for in vain, so it may take another account"
	}
	return t.server.needsSignIn(CodeScope, why)
}
