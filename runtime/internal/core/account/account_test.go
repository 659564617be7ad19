package account

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

const password = "correct horse battery"

func codeOf(link Link) access.Secret { return access.Secret(link.URL[strings.Index(link.URL, "=")+1:]) }

func TestSessionsAndLinksExpireAndArePruned(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, operator := t.Context(), tenanttest.New(t, database, "acme")
		s := New(database, tenant.New(database), Options{})
		secret := assert.Must(s.AcceptInvitation(ctx, codeOf(assert.Must(s.Invite(ctx, operator, Invitation{UserID: "ann"}))), password))
		code := codeOf(assert.Must(s.CreateResetLink(ctx, operator, "ann")))
		age := func(by time.Duration) {
			for _, table := range []string{"login_sessions", "login_links"} {
				if err := database.Write(ctx, func(tx *db.Tx) error {
					_, err := tx.ExecContext(ctx, `UPDATE `+table+` SET expires_at = expires_at - $1`, by.Milliseconds())
					return err
				}); err != nil {
					t.Fatal(err)
				}
			}
		}

		age(25 * time.Hour)
		if _, err := s.ResetPassword(ctx, code, password); !errors.Is(err, errInvalidLink) {
			t.Errorf("a reset link after a day: %v", err)
		}
		if err := s.Prune(ctx); err != nil || assert.Must(s.Session(ctx, secret)).Name != "ann" {
			t.Errorf("the session ended after a day: %v", err)
		}
		age(SessionLifetime)
		if session := assert.Must(s.Session(ctx, secret)); session.LoginID != "" {
			t.Errorf("an expired session is %+v", session)
		}
		var left int
		err := errors.Join(s.Prune(ctx), database.GetContext(ctx, &left, `SELECT (SELECT COUNT(*) FROM login_sessions) + (SELECT COUNT(*) FROM login_links)`))
		if err != nil || left != 0 {
			t.Errorf("%d rows are left: %v", left, err)
		}
	})
}

func TestASessionReadBeforeAResetJoinsNothingAfterIt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, acme, other := t.Context(), tenanttest.New(t, database, "acme"), tenanttest.New(t, database, "other")
		s := New(database, tenant.New(database), Options{})
		session := assert.Must(s.Session(ctx, assert.Must(s.AcceptInvitation(ctx, codeOf(assert.Must(s.Invite(ctx, acme, Invitation{UserID: "ann"}))), password))))
		assert.Must(s.ResetPassword(ctx, codeOf(assert.Must(s.CreateResetLink(ctx, acme, "ann"))), "one that an admin knows"))
		if err := s.AcceptWithSession(ctx, session, codeOf(assert.Must(s.Invite(ctx, other, Invitation{UserID: "ann"})))); !errors.Is(err, errSignedOut) {
			t.Errorf("accepting: %v", err)
		}
	})
}

func TestWorkOfASignedInMemberFollowsTheirRole(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, operator, tenants := t.Context(), tenanttest.New(t, database, "acme"), tenant.New(database)
		tenanttest.Member(t, database, operator, "ann", access.Viewer)
		standing := access.SignedIn(operator.TenantID, "ann", access.Admin).StoredIdentity("")
		if caller := assert.Must(access.Reauthenticate(ctx, database, standing)); caller.Principal != access.SignedIn(operator.TenantID, "ann", access.Viewer) {
			t.Errorf("resumed as %+v", caller)
		}
		assert.Must(tenants.RemoveMember(ctx, operator, "ann", tenant.RemovalOptions{}))
		_, err := access.Reauthenticate(ctx, database, standing)
		if _, refused := errors.AsType[*access.Refusal](err); !refused {
			t.Errorf("resuming a removed member: %v", err)
		}
	})
}

func TestAttemptsMadeAtOnceMeetEachLimitUntilTheWindowEnds(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		for name, test := range map[string]struct {
			nth  func(int) attempt
			most int
		}{
			"a name from an address": {func(int) attempt { return newAttempt("192.0.2.1", "ann") }, maxPerPasswordAndAddress},
			"names from an address":  {func(n int) attempt { return newAttempt("192.0.2.2", fmt.Sprint(n)) }, maxPerAddress},
			"a name from addresses":  {func(n int) attempt { return newAttempt(fmt.Sprint("198.51.100.", n), "bob") }, maxPerPassword},
		} {
			now := time.Now()
			var attempts sync.WaitGroup
			var allowed atomic.Int32
			for n := range test.most + 5 {
				attempts.Go(func() {
					if _, err := test.nth(n).record(t.Context(), database, now); err == nil {
						allowed.Add(1)
					} else if !fault.Is(err, fault.KindRateLimited) {
						t.Error(err)
					}
				})
			}
			attempts.Wait()
			if int(allowed.Load()) != test.most {
				t.Errorf("%s: %d were allowed, want %d", name, allowed.Load(), test.most)
			}
			if _, err := test.nth(0).record(t.Context(), database, now.Add(attemptWindow)); err != nil {
				t.Errorf("%s, later: %v", name, err)
			}
		}
	})
}

func TestOnlyAFewPasswordsAreHashedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, release := newHasher(), make(chan error)
		defer close(release)
		for range maxConcurrentHashes {
			go h.withSlot(t.Context(), func() error { return <-release }) //nolint:errcheck // it only holds a slot
		}
		synctest.Wait()
		if _, err := h.hash(t.Context(), password); !fault.Is(err, fault.KindUnavailable) {
			t.Errorf("hashing with no slot free: %v", err)
		}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := h.matches(gone, password, ""); !errors.Is(err, context.Canceled) {
			t.Errorf("checking for a browser that has gone: %v", err)
		}
	})
}
