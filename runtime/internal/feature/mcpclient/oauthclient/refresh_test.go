package oauthclient

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
)

func TestOneRefreshAtATimeAcrossReplicas(t *testing.T) {
	eachCase(t, map[string]func(replica){
		"past its end":  func(r replica) { r.editToken(pastExpiry); r.issuer.ExpireAccess() },
		"refused early": func(r replica) { r.issuer.ExpireAccess() },
	}, func(t *testing.T, database *db.DB, age func(replica)) {
		r := newWorkspace(t, database, oauthtest.Options{})
		r.signIn()
		age(r)
		r.issuer.Intercept(func(http.ResponseWriter) bool { time.Sleep(3 * pollInterval); return false }) // so that callers overlap
		var callers sync.WaitGroup
		for range 5 {
			other := r.newReplica()
			for _, c := range []connection{other.connect(), other.connect()} {
				for range 2 {
					callers.Go(func() { assert.Equal(t, "a call", c.call(), nil) })
				}
			}
		}
		callers.Wait()
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 1)
	})
}

func TestAReplicaThatSleptThroughARefreshCatchesUp(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		busy, idle := r.connect(), r.newReplica().connect()
		assert.NoError(t, idle.call())
		r.issuer.ExpireAccess()
		assert.NoError(t, busy.call())
		r.issuer.ExpireAccess() // now the stored token has expired too, like the idle replica's copy
		assert.NoError(t, idle.call())
		assert.NoError(t, busy.call())
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 2)
	})
}

func TestATokenIsRefreshedAheadOfItsEnd(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.editToken(func(stored *token) {
			assert.Equal(t, "how far ahead", stored.ExpiresAt.Std().Sub(stored.RefreshAt.Std()), refreshAhead)
			nearExpiry(stored)
		})
		assert.NoError(t, r.connect().call())
		r.Drain(t.Context())
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 1)
	})
}

func TestAnIssuerThatIsDownEndsNoGrant(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.issuer.Intercept(func(w http.ResponseWriter) bool {
			http.Error(w, "hush", http.StatusBadGateway)
			return true
		})
		r.editToken(nearExpiry)
		assert.NoError(t, r.connect().call())
		r.Drain(t.Context())
		r.editToken(pastExpiry)
		kept := r.connect()
		faulttest.WantCode(t, kept.call(), "oauth_unreachable", "status 502")
		r.issuer.Intercept(nil)
		assert.NoError(t, kept.call())
	})
}

func TestAWithdrawnGrantIsNotTriedAgain(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.issuer.Withdraw()
		for _, c := range []connection{r.connect(), r.newReplica().connect()} {
			faulttest.WantCode(t, c.call(), CodeRequired, "expired or been withdrawn")
			faulttest.WantCode(t, c.call(), CodeRequired, "dewee mcp oauth start wiki")
		}
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 1)
		if s := r.status(); s.Status != Expired || s.Connected || !strings.Contains(s.LastError, "invalid_grant") {
			t.Errorf("got %+v", s)
		}
		r.signIn()
		assert.NoError(t, r.connect().call())
	})
}

func TestAServerThatRefusesEveryTokenCostsOneRefresh(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.resource.Trust(oauthtest.NewIssuer(t, oauthtest.Options{}))
		kept := r.connect()
		for range 3 {
			faulttest.WantCode(t, kept.call(), CodeRequired, "refuses its token")
		}
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 1)
		assert.Equal(t, "last error", r.status().LastError, "the server has refused this token")
	})
}

func TestATokenThatCannotBeRefreshedServesToItsEnd(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.editToken(func(stored *token) { nearExpiry(stored); stored.Refresh = "" })
		assert.NoError(t, r.connect().call())
		r.editToken(pastExpiry)
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "expired")
		assert.Equal(t, "status", r.status().Status, Expired)
	})
}

func TestTheLeaseOfAReplicaThatDiedRunsOut(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.editToken(pastExpiry)
		until := db.At(time.Now().Add(5 * pollInterval))
		r.exec(`UPDATE mcp_oauth_tokens SET leased_until = $1`, until)
		r.issuer.Intercept(func(http.ResponseWriter) bool {
			assert.Equal(t, "the lease is over", db.Now() >= until, true)
			return false
		})
		assert.NoError(t, r.connect().call())
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 1)
	})
}

func TestARefreshOutlivesItsCaller(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.editToken(pastExpiry)
		ctx, hangUp := context.WithCancel(t.Context())
		gone := make(chan struct{})
		r.issuer.Intercept(func(http.ResponseWriter) bool { hangUp(); <-gone; return false })
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.server.URL, nil)
		_, err := r.connect().client.Do(request) //nolint:bodyclose // there is no response
		assert.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
		r.Drain(ctx) // gives up on the silent issuer, since ctx has ended
		close(gone)
		r.Drain(t.Context())
		assert.Equal(t, "stored by the time Drain returns", r.status().ExpiresAt > db.Now(), true)
		assert.NoError(t, r.newReplica().connect().call())
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 1)
	})
}

func TestARefreshDoesNotBringBackARevokedToken(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		r.editToken(pastExpiry)
		r.issuer.Intercept(func(http.ResponseWriter) bool { r.deleteServerState(); return false })
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "asks for a sign-in")
		assert.Equal(t, "status", r.status().Status, NotConnected)
		assert.Equal(t, "revoked at the issuer", r.issuer.Counts().Revocations, 2)
	})
}
