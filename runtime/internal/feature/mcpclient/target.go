package mcpclient

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// The codes for a call that a server's settings rule out.
const (
	CodeDisabled            = "server_disabled"
	CodeCredentialsRequired = "user_credentials_required" //nolint:gosec // not a secret
)

// owner is whose credentials a connection holds besides the server's. A user or a
// channel that has none of its own is left out, and so shares a connection.
type owner struct{ user, channel string }

// String is what a tool's seen_by holds.
func (o owner) String() string {
	switch {
	case o.user != "":
		return Holder{KindUser, o.user}.String()
	case o.channel != "":
		return Holder{KindChannel, o.channel}.String()
	}
	return ""
}

func ownerOf(key connection.Key) owner { return owner{key.User, key.Channel} }

func (e *entry) ownerFor(userID, channel string) (o owner) {
	if _, has := e.credentials[Holder{KindUser, userID}]; has || e.hasOwnToken(userID) {
		o.user = userID
	}
	if _, has := e.credentials[Holder{KindChannel, channel}]; has && !e.RequireUserCredentials {
		o.channel = channel
	}
	return o
}

func (e *entry) hasOwnToken(userID string) bool {
	holder, _ := e.tokens.Owner(e.ID, userID)
	return holder != oauthclient.Shared
}

func (e *entry) signedIn(userID string) bool {
	_, held := e.tokens.Owner(e.ID, userID)
	return held
}

// target is how a user's call on a channel reaches the server.
func (e *entry) target(userID, channel string) (*connection.Target, error) {
	o := e.ownerFor(userID, channel)
	if made, ok := e.targets.Load(o); ok {
		return made.(*connection.Target), nil
	}
	made, err := e.makeTarget(o)
	if err == nil {
		e.targets.Store(o, made)
	}
	return made, err
}

// wants reports whether a connection with this key is what the settings now call for.
func (e *entry) wants(key connection.Key) bool {
	target, err := e.target(key.User, key.Channel)
	return err == nil && target.Key == key
}

func (r *row) checkEnabled() error {
	if !r.Enabled {
		return fault.New(fault.KindConflict, CodeDisabled, "%s is disabled", r.Name)
	}
	return nil
}

func (e *entry) makeTarget(o owner) (*connection.Target, error) {
	if lacksSecret(e.URL, e.Args) {
		return nil, fault.Conflict("the URL or command of %s has %s in place of a secret; enter it again with `dewee mcp update %[1]s`", e.Name, connection.Mask)
	}
	m, err := e.merge(o)
	if err != nil {
		return nil, err
	}
	// The shared token must not stand in for a caller's own key, nor where only their own is allowed.
	tokenOwner, signsIn := oauthclient.Shared, !m.overrides()
	if e.hasOwnToken(o.user) || e.RequireUserCredentials {
		tokenOwner, signsIn = o.user, true
	}
	settings, err := json.Marshal([]any{
		e.Generation, e.Source, e.Name, e.Transport, e.Command, e.Args, e.URL, e.TimeoutSec, m.values, tokenOwner, signsIn,
	}, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	fingerprint := sha256.Sum256(settings)

	// A connection outlives this entry, so nothing below may refer to it.
	s, key := e.service, connection.Key{Tenant: e.TenantID, Server: e.ID, User: o.user, Channel: o.channel, Fingerprint: string(fingerprint[:])}
	target := &connection.Target{Key: key, Version: e.loadedAt, Name: e.Name, Timeout: time.Duration(e.TimeoutSec) * time.Second, Secrets: m.secrets()}
	if e.ID != "" {
		target.Listed = func(ctx context.Context, listing connection.Listing) error { return s.record(ctx, key, listing) }
	}
	if e.Transport == TransportStdio {
		process := Process{Command: e.Command, Args: e.Args, Env: m.values, Trusted: e.Source == sourceConfig}
		target.Spawn = func() (connection.Child, error) { return s.options.Stdio.Open(process) }
		return target, nil
	}
	server := e.forOAuth()
	target.URL, target.SSE, target.Header = e.URL, e.Transport == TransportSSE, m.header()
	target.HTTP = func() http.RoundTripper {
		if !signsIn {
			return s.options.Guard.Transport()
		}
		return s.options.OAuth.Transport(server, tokenOwner, s.options.Guard.Transport())
	}
	return target, nil
}
