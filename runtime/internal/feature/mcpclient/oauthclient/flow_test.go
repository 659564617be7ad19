package oauthclient

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
)

const codeNoFlow = "oauth_flow_unknown"

func TestASignInEndsOnAnyReplica(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "dewee mcp oauth start wiki")
		started, answer := r.authorize()
		assert.Equal(t, "its life", started.ExpiresAt.Std().Sub(started.StartedAt.Std()), 10*time.Minute)
		assert.Equal(t, "pending", r.status().Pending, true)

		before := r.version()
		assert.NoError(t, r.newReplica().finish(answer))
		assert.Equal(t, "replicas are told", r.version() > before, true)
		assert.NoError(t, r.newReplica().connect().call())
		if s := r.status(); s.Status != Connected || s.Pending || !s.Refreshable || s.SignedInBy != "ann" || s.Issuer != r.issuer.URL || !slices.Equal(s.Scopes, []string{"read"}) {
			t.Errorf("got %+v", s)
		}
		log, err := audit.Read(t.Context(), r.db, r.admin, db.Page{Limit: 1})
		assert.NoError(t, err)
		assert.Equal(t, "the audit entry", log.Entries[0].Actor+" "+log.Entries[0].Action, "ann mcp_oauth.connect")
	})
}

func TestAnAnswerWorksOnce(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		_, answer := r.authorize()
		var (
			tabs     sync.WaitGroup
			finished atomic.Int32
		)
		for range 8 {
			other := r.newReplica()
			tabs.Go(func() {
				if err := other.finish(answer); err == nil {
					finished.Add(1)
				} else {
					faulttest.WantCode(t, err, codeNoFlow, "start again")
				}
			})
		}
		tabs.Wait()
		assert.Equal(t, "finished", finished.Load(), 1)
		assert.Equal(t, "codes spent", r.issuer.Counts().Codes, 1)
		assert.NoError(t, r.connect().call())
	})
}

func TestASignInThatIsOverSpendsNoCode(t *testing.T) {
	eachCase(t, map[string]func(replica, url.Values){
		"expired": func(r replica, _ url.Values) {
			r.exec(`UPDATE mcp_oauth_flows SET expires_at = $1 WHERE server_id = $2`, db.Now(), r.server.ID)
		},
		"replaced":       func(r replica, _ url.Values) { r.authorize() },
		"reconfigured":   func(r replica, _ url.Values) { r.configure(Config{}) },
		"revoked":        func(r replica, _ url.Values) { r.revoke() },
		"server moved":   func(r replica, _ url.Values) { r.deleteServerState() },
		"server removed": func(r replica, _ url.Values) { r.exec(`DELETE FROM mcp_servers WHERE id = $1`, r.server.ID) },
		"admin removed":  func(r replica, _ url.Values) { r.removeMember("ann") },
		"no state":       func(_ replica, answer url.Values) { answer.Del("state") },
		"another state":  func(_ replica, answer url.Values) { answer.Set("state", "\x00\xff") },
	}, func(t *testing.T, database *db.DB, end func(replica, url.Values)) {
		r := newWorkspace(t, database, oauthtest.Options{})
		_, answer := r.authorize()
		end(r, answer)
		faulttest.WantCode(t, r.finish(answer), codeNoFlow, "start again")
		assert.Equal(t, "codes spent", r.issuer.Counts().Codes, 0)
	})
}

func TestTheAnswerIsCheckedBeforeItsCodeIsSent(t *testing.T) {
	type test struct {
		promisesIss bool
		change      func(url.Values)
		words       string // expected in the error, if there is one
	}
	eachCase(t, map[string]test{
		"no iss, none promised":      {false, func(a url.Values) { a.Del("iss") }, ""},
		"no iss":                     {true, func(a url.Values) { a.Del("iss") }, "lacks the iss"},
		"another iss":                {true, func(a url.Values) { a.Set("iss", "https://other.test") }, "iss parameter"},
		"another iss, none promised": {false, func(a url.Values) { a.Set("iss", "https://other.test") }, "iss parameter"},
		"iss with a final slash":     {true, func(a url.Values) { a.Set("iss", a.Get("iss")+"/") }, "iss parameter"},
		"iss twice":                  {true, func(a url.Values) { a.Add("iss", "https://other.test") }, "iss parameter"},
		"another's error":            {true, func(a url.Values) { a.Set("iss", "x"); a.Set("error", "call_us") }, "iss parameter"},
		"denied":                     {true, func(a url.Values) { a.Set("error", "access_denied"); a.Set("error_description", "\x00\xff") }, "access_denied"},
		"no code":                    {true, func(a url.Values) { a.Del("code") }, "one authorization code"},
	}, func(t *testing.T, database *db.DB, c test) {
		r := newWorkspace(t, database, oauthtest.Options{Metadata: map[string]any{"authorization_response_iss_parameter_supported": c.promisesIss}})
		_, answer := r.authorize()
		changed, _ := url.ParseQuery(answer.Encode())
		c.change(changed)
		if c.words == "" {
			assert.NoError(t, r.finish(changed))
			return
		}
		faulttest.WantCode(t, r.finish(changed), "oauth_failed", c.words)
		faulttest.WantCode(t, r.finish(answer), codeNoFlow, "has been used")
		assert.Equal(t, "codes spent", r.issuer.Counts().Codes, 0)
		if s := r.status(); s.Pending || s.Connected || !strings.Contains(s.LastError, c.words) {
			t.Errorf("got %+v", s)
		}
	})
}

func TestACodeFromAnotherSignInFailsPKCE(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		_, earlier := r.authorize()
		_, answer := r.authorize()
		answer.Set("code", earlier.Get("code"))
		faulttest.WantCode(t, r.finish(answer), "oauth_failed", "invalid_grant")
	})
}

func TestASignInCalledOffDuringTheExchangeLeavesNoToken(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		_, answer := r.authorize()
		r.issuer.Intercept(func(http.ResponseWriter) bool { r.revoke(); return false })
		faulttest.WantCode(t, r.finish(answer), codeNoFlow, "")
		assert.Equal(t, "status", r.status().Status, NotConnected)
		assert.Equal(t, "revoked at the issuer", r.issuer.Counts().Revocations, 2)
	})
}

func TestStepUp(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		kept := r.connect()
		r.resource.Require("write")
		faulttest.WantCode(t, kept.call(), CodeScope, `"write"`)
		if s := r.newReplica().status(); s.Status != NeedsScopes || !slices.Equal(s.MissingScopes, []string{"write"}) {
			t.Errorf("got %+v", s)
		}

		r.resource.Require("read")
		started, answer := r.newReplica().authorize()
		assert.Equal(t, "scopes", strings.Join(started.Scopes, " "), "read write")
		assert.NoError(t, kept.call()) // the old token works until the new one arrives
		assert.NoError(t, r.finish(answer))
		r.resource.Require("write")
		assert.NoError(t, r.connect().call())
		assert.Equal(t, "status", r.status().Status, Connected)
		assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 0)
	})
}

func TestScopesToRequest(t *testing.T) {
	type test struct {
		configured, supported []string
		want                  string
	}
	eachCase(t, map[string]test{
		"the challenge's, not all that are listed": {nil, nil, "read"},
		"the configured ones":                      {[]string{"b a", "b"}, nil, "b a"},
		"offline_access where it exists":           {nil, []string{offlineAccess}, "read offline_access"},
	}, func(t *testing.T, database *db.DB, c test) {
		r := newWorkspace(t, database, oauthtest.Options{Metadata: map[string]any{"scopes_supported": c.supported}})
		r.configure(Config{Scopes: c.configured})
		r.signIn()
		assert.Equal(t, "granted", strings.Join(r.status().Scopes, " "), c.want)
	})
}
