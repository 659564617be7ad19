package oauthclient

import (
	"context"
	"net/url"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

const (
	// lease is how long the other replicas leave a token to the one that is
	// refreshing it. It outlasts refreshTimeout by more than clocks differ.
	lease          = 30 * time.Second
	refreshTimeout = 2 * requestTimeout
	// pollInterval is how often they look whether it has finished.
	pollInterval = 50 * time.Millisecond
)

// renew returns the successor of a stale token, or nil if the owner now has none.
// Issuers end a grant whose refresh token is used twice, so callers in this
// process share one renewal, and processes take turns through a lease. A renewal
// outlives its callers, since the issuer's answer may be the only copy there is.
func (s *Service) renew(ctx context.Context, server Server, owner string, stale *token) (*token, error) {
	result := s.renewals.DoChan(stale.serial, func() (any, error) {
		s.renewing.RLock()
		defer s.renewing.RUnlock()
		return s.takeTurn(context.WithoutCancel(ctx), server, owner, stale.serial)
	})
	select {
	case done := <-result:
		return done.Val.(*token), done.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Drain waits until ctx ends for the renewals in flight, so that stopping loses no token.
func (s *Service) Drain(ctx context.Context) {
	drained := make(chan struct{})
	go func() {
		s.renewing.Lock()
		defer s.renewing.Unlock()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
		s.options.Logger.Warn("stopping while an OAuth token is being refreshed; its server may need a new sign-in")
	}
}

func (s *Service) takeTurn(ctx context.Context, server Server, owner, staleSerial string) (*token, error) {
	waiting, cancel := context.WithTimeout(ctx, lease+requestTimeout)
	defer cancel()
	// This comes before the issuer is asked, since its answer may be the only copy of the next token.
	if err := s.options.Box.RequireCurrent(waiting, s.db); err != nil {
		return nil, err
	}
	for {
		stored, err := s.readToken(waiting, s.db, server, owner)
		if err != nil || stored == nil || stored.Refresh == "" || (stored.serial != staleSerial && !stored.due(db.Now())) {
			return stored, err
		}
		staleSerial = stored.serial
		if stored.leasedUntil <= db.Now() {
			won, err := s.moveLease(waiting, holder{server.ID, owner}, stored, db.At(time.Now().Add(lease)))
			if err != nil {
				return nil, err
			}
			if won {
				return s.refresh(ctx, server, owner, stored)
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-waiting.Done():
			return nil, unreachable("the token of %s is still being refreshed; try again shortly", server.Name)
		}
	}
}

// moveLease sets the end of a token's lease, if neither has changed since it was read.
func (s *Service) moveLease(ctx context.Context, h holder, t *token, until db.Time) (moved bool, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		changed, err := tx.Change(ctx, `
			UPDATE mcp_oauth_tokens SET leased_until = $5 WHERE server_id = $1 AND owner = $2 AND serial = $3 AND leased_until = $4`,
			h.ServerID, h.Owner, t.serial, t.leasedUntil, until)
		moved = changed == 1
		return err
	})
	t.leasedUntil = until
	return moved, err
}

// refresh runs under the lease, and holds no transaction while the issuer is asked.
func (s *Service) refresh(ctx context.Context, server Server, owner string, old *token) (*token, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	next, err := s.successor(ctx, server, *old)
	if err != nil {
		_, releaseErr := s.moveLease(ctx, holder{server.ID, owner}, old, 0)
		s.warn(releaseErr, "cannot give up the lease on a token", server)
		return nil, err
	}
	replaced, err := s.replace(ctx, server, owner, old, next)
	for db.IsUnavailable(err) && ctx.Err() == nil {
		time.Sleep(10 * pollInterval)
		replaced, err = s.replace(ctx, server, owner, old, next)
	}
	if err != nil || replaced {
		return next, err
	}
	// It was revoked or replaced meanwhile. Revoking after a new sign-in could end that one too.
	current, err := s.readToken(ctx, s.db, server, owner)
	if err == nil && current == nil {
		s.RevokeAll(ctx, []SignIn{{server, owner, next}})
	}
	return current, err
}

// successor returns a fresh token, or an ended one if the issuer has refused for good.
func (s *Service) successor(ctx context.Context, server Server, old token) (*token, error) {
	stored, err := s.readSettings(ctx, s.db, server)
	if err != nil {
		return nil, err
	}
	c := &old.Grant.Client
	c.takeRotatedSecret(stored.Config)
	next, err := s.exchange(ctx, old, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {old.Refresh}})
	if err == nil {
		return next, nil
	}
	failure := explain("the token endpoint of "+server.Name, err)
	switch code := errorCode(err); {
	case disowns(err, *c):
		s.forgetRegistration(ctx, server, *c)
	case code == "":
		return nil, failure
	case code != "invalid_grant":
		// The refresh token may still be good, as when the client's secret is out of date.
		return nil, server.needsSignIn(CodeRequired, "has a token that cannot be refreshed ("+failure.Message+")")
	}
	old.Access, old.Refresh, old.Ended, old.serial = "", "", failure.Message, db.NewID()
	return &old, nil
}

func (s *Service) replace(ctx context.Context, server Server, owner string, old, next *token) (replaced bool, err error) {
	sealed, err := seal(s.options.Box, next, tokenColumn, server.ID, owner)
	if err != nil {
		return false, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		changed, err := tx.Change(ctx, `
			UPDATE mcp_oauth_tokens SET serial = $4, sealed = $5, leased_until = 0 WHERE server_id = $1 AND owner = $2 AND serial = $3`,
			server.ID, owner, old.serial, next.serial, sealed)
		if replaced = changed == 1; err != nil || !replaced || next.Ended == "" {
			return err
		}
		return audit.Record(ctx, tx, access.Principal{TenantID: server.TenantID, KeyPrefix: "system"}, "mcp_oauth.expire", server.Name)
	})
	return replaced, err
}
