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
	// leaseDuration is how long one replica has the sole right to refresh a token. It exceeds
	// refreshTimeout by more than the expected clock skew.
	leaseDuration  = 30 * time.Second
	refreshTimeout = 2 * requestTimeout
	// pollInterval is how often the other replicas check whether the refresh has finished.
	pollInterval = 50 * time.Millisecond
)

// refresh returns the token that replaces stale, or nil if the owner no longer has a token. Issuers
// revoke an OAuth grant whose refresh token is used twice, so callers in this process share one
// refresh, and replicas take a lease. The refresh continues if ctx ends, because the issuer's
// response may be the only copy of the next refresh token.
func (s *Service) refresh(ctx context.Context, server Server, owner string, stale *token) (*token, error) {
	result := s.refreshes.DoChan(stale.serial, func() (any, error) {
		s.drainMu.RLock()
		defer s.drainMu.RUnlock()
		return s.refreshWithLease(context.WithoutCancel(ctx), server, owner, stale.serial)
	})
	select {
	case done := <-result:
		return done.Val.(*token), done.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Drain waits for the refreshes in flight, or until ctx ends, so that a shutdown loses no token.
func (s *Service) Drain(ctx context.Context) {
	drained := make(chan struct{})
	go func() {
		s.drainMu.Lock()
		defer s.drainMu.Unlock()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
		s.options.Logger.Warn("stopping while an OAuth token is being refreshed; its server may need a new sign-in")
	}
}

// refreshWithLease takes the lease and refreshes, or waits for the result of the replica that has it.
func (s *Service) refreshWithLease(ctx context.Context, server Server, owner, staleSerial string) (*token, error) {
	waitCtx, cancel := context.WithTimeout(ctx, leaseDuration+requestTimeout)
	defer cancel()
	// Check the encryption key first: a new token that cannot be stored would be lost.
	if err := s.options.Box.RequireCurrentKey(waitCtx, s.db); err != nil {
		return nil, err
	}
	for {
		stored, err := s.readToken(waitCtx, s.db, server, owner)
		if err != nil || stored == nil || stored.Refresh == "" || (stored.serial != staleSerial && !stored.needsRefresh(db.Now())) {
			return stored, err
		}
		staleSerial = stored.serial
		if stored.leasedUntil <= db.Now() {
			acquired, err := s.setLease(waitCtx, tokenKey{server.ID, owner}, stored, db.Now().Add(leaseDuration))
			if err != nil {
				return nil, err
			}
			if acquired {
				return s.refreshAndStore(ctx, server, owner, stored)
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-waitCtx.Done():
			return nil, unreachable("the token of %s is still being refreshed; try again shortly", server.Name)
		}
	}
}

// setLease sets when a token's lease ends. It reports false if the token or lease changed since t was read.
func (s *Service) setLease(ctx context.Context, key tokenKey, t *token, until db.Time) (ok bool, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		changed, err := tx.ExecCount(ctx, `
			UPDATE mcp_oauth_tokens SET leased_until = $5 WHERE server_id = $1 AND owner = $2 AND serial = $3 AND leased_until = $4`,
			key.ServerID, key.Owner, t.serial, t.leasedUntil, until)
		ok = changed == 1
		return err
	})
	t.leasedUntil = until
	return ok, err
}

// refreshAndStore must be called with the lease held. No transaction is open while it waits for the issuer.
func (s *Service) refreshAndStore(ctx context.Context, server Server, owner string, old *token) (*token, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	next, err := s.requestRefresh(ctx, server, *old)
	if err != nil {
		_, releaseErr := s.setLease(ctx, tokenKey{server.ID, owner}, old, 0)
		s.warn(releaseErr, "cannot give up the lease on a token", server)
		return nil, err
	}
	replaced, err := s.replaceToken(ctx, server, owner, old, next)
	for db.IsUnavailable(err) && ctx.Err() == nil {
		time.Sleep(10 * pollInterval)
		replaced, err = s.replaceToken(ctx, server, owner, old, next)
	}
	if err != nil || replaced {
		return next, err
	}
	// The stored token was deleted or replaced during the refresh. Revoke next only after a deletion.
	// After a new sign-in, revoking next might make the issuer revoke that sign-in's token too.
	current, err := s.readToken(ctx, s.db, server, owner)
	if err == nil && current == nil {
		s.RevokeAll(ctx, []DeletedToken{{server, owner, next}})
	}
	return current, err
}

// requestRefresh returns the next token. If the issuer refuses permanently, that token has EndReason set.
func (s *Service) requestRefresh(ctx context.Context, server Server, old token) (*token, error) {
	stored, err := s.readSettings(ctx, s.db, server)
	if err != nil {
		return nil, err
	}
	c := &old.Grant.Client
	c.applyRotatedSecret(stored.Config)
	next, err := s.requestToken(ctx, old, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {old.Refresh}})
	if err == nil {
		return next, nil
	}
	failure := toFault("the token endpoint of "+server.Name, err)
	switch code := oauthErrorCode(err); {
	case isUnknownClient(err, *c):
		s.deleteRegistration(ctx, server, *c)
	case code == "":
		return nil, failure
	case code != "invalid_grant":
		// Keep the refresh token, which may still be valid, as when only the client secret is out of date.
		return nil, server.signInError(CodeRequired, "has a token that cannot be refreshed ("+failure.Message+")")
	}
	old.Access, old.Refresh, old.EndReason, old.serial = "", "", failure.Message, db.NewID()
	return &old, nil
}

func (s *Service) replaceToken(ctx context.Context, server Server, owner string, old, next *token) (replaced bool, err error) {
	sealed, err := seal(s.options.Box, next, tokenColumn, server.ID, owner)
	if err != nil {
		return false, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		changed, err := tx.ExecCount(ctx, `
			UPDATE mcp_oauth_tokens SET serial = $4, sealed = $5, leased_until = 0 WHERE server_id = $1 AND owner = $2 AND serial = $3`,
			server.ID, owner, old.serial, next.serial, sealed)
		if replaced = changed == 1; err != nil || !replaced || next.EndReason == "" {
			return err
		}
		return audit.Record(ctx, tx, access.Principal{TenantID: server.TenantID, KeyPrefix: "system"}, "mcp_oauth.expire", server.Name)
	})
	return replaced, err
}
