package chat

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func onBothDatabases(t *testing.T, test func(*testing.T, *Service, access.Caller)) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s := New(database, Options{
			Answer:   func(context.Context, llm.Request) (string, error) { return "Yes.", nil },
			Guidance: func(context.Context, access.Caller) (string, error) { return "", nil },
			Tools:    &tool.Registry{}, Limits: config.Default().Turns, Logger: slog.New(slog.DiscardHandler),
		})
		test(t, s, tenanttest.Caller(t, database, tenanttest.New(t, database, "acme")))
	})
}

func TestPruningTakesOnlyAChannelsUnusedConversations(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Service, caller access.Caller) {
		for _, channel := range []string{trace.ChannelAPI, "workflow"} {
			_, err := s.RunTurn(t.Context(), caller, Request{Question: Question{Message: "Well?"}, Channel: channel})
			assert.NoError(t, err)
		}
		for _, step := range []struct {
			cutoff time.Duration
			left   int
		}{{-time.Hour, 2}, {time.Hour, 1}} {
			assert.NoError(t, s.Prune(t.Context(), time.Now().Add(step.cutoff)))
			list, err := s.Conversations(t.Context(), caller.Principal, Filter{})
			assert.NoError(t, err)
			if left := list.Conversations; len(left) != step.left || left[step.left-1].Channel != trace.ChannelAPI {
				t.Errorf("with the cutoff at %v: %+v", step.cutoff, left)
			}
		}
	})
}

func TestStoredConversationsAreBounded(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Service, operator access.Caller) {
		s.options.Limits.StoredMiBPerUser, s.options.Limits.StoredMiBPerTenant = 1, 2
		s.options.Answer = func(context.Context, llm.Request) (string, error) { return strings.Repeat("a", 600<<10), nil }
		member := func(name string) access.Caller {
			return tenanttest.Caller(t, s.db, tenanttest.Member(t, s.db, operator.Principal, name, access.Member))
		}
		take := func(caller access.Caller, channel, refusedBy string) string {
			t.Helper()
			answer, err := s.RunTurn(t.Context(), caller, Request{Question: Question{Message: "Well?"}, Channel: channel})
			if (err == nil) != (refusedBy == "") || (err != nil && !strings.Contains(err.Error(), refusedBy)) {
				t.Fatalf("got %v, want a refusal by %q", err, refusedBy)
			}
			return answer.SessionID
		}
		ada, bob := member("ada"), member("bob")
		kept := take(ada, trace.ChannelAPI, "")
		for range 3 { // each is deleted to make space for the next
			take(ada, "workflow", "")
		}
		take(ada, trace.ChannelAPI, "")
		take(ada, trace.ChannelAPI, "STORED_MIB_PER_USER")
		take(bob, trace.ChannelAPI, "")
		take(bob, trace.ChannelAPI, "")
		take(operator, trace.ChannelAPI, "STORED_MIB_PER_TENANT")
		take(tenanttest.Caller(t, s.db, tenanttest.New(t, s.db, "other")), trace.ChannelAPI, "")

		assert.NoError(t, s.Delete(t.Context(), ada.Principal, kept, db.Precondition{}))
		take(ada, trace.ChannelAPI, "")

		assert.NoError(t, s.db.Write(t.Context(), func(tx *db.Tx) error {
			_, err := Holding().End(t.Context(), tx, ada.TenantID, ada.UserID)
			return err
		}))
		var owners []string
		assert.NoError(t, s.db.SelectContext(t.Context(), &owners, `SELECT owner FROM conversation_usage WHERE tenant_id = $1`, ada.TenantID))
		if len(owners) != 1 || owners[0] != ownerOf(bob.Principal) {
			t.Errorf("usage is left for %v", owners)
		}
	})
}

func TestASweepEndsATurnOnlyOnceItsLeaseHasRunOut(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Service, caller access.Caller) {
		orphan := s.newTurn(t.Context(), caller, Request{Question: Question{Message: "Well?"}})
		defer orphan.stop(nil)
		_, err := orphan.begin(t.Context())
		assert.NoError(t, err)
		sweepLeaves := func(want trace.Status) {
			t.Helper()
			assert.NoError(t, s.sweepExpired(t.Context()))
			transcript, err := s.Transcript(t.Context(), caller.Principal, orphan.conversationID, db.Page{})
			assert.NoError(t, err)
			traced, err := trace.NewRecorder(s.db).Get(t.Context(), caller.Principal, orphan.trace.ID)
			assert.NoError(t, err)
			if transcript.Status != want || traced.Status != want {
				t.Errorf("want %s; the turn is %s and its trace %s", want, transcript.Status, traced.Status)
			}
		}
		sweepLeaves(trace.Running)
		assert.NoError(t, s.db.Write(t.Context(), func(tx *db.Tx) error {
			_, err := tx.ExecContext(t.Context(), `UPDATE turns SET lease_until = 1`)
			return err
		}))
		sweepLeaves(trace.Failed)

		// The turn's replica was only slow. It must not be able to store an answer this late.
		if orphan.finish(t.Context(), "Late.", nil) == nil {
			t.Error("an abandoned turn was stored")
		}
		sweepLeaves(trace.Failed)
	})
}

func TestAMemberWhoIsRemovedOnTheWayInStoresNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Service, operator access.Caller) {
		admitted := tenanttest.Caller(t, s.db, tenanttest.Member(t, s.db, operator.Principal, "ada", access.Member))
		assert.Must(tenant.New(s.db, Holding()).RemoveMember(t.Context(), operator.Principal, "ada", tenant.RemovalOptions{DeleteData: true}))
		_, err := s.RunTurn(t.Context(), admitted, Request{Question: Question{Message: "Well?"}})
		faulttest.WantKind(t, err, fault.KindForbidden, "no longer a member")
		assert.Equal(t, "conversations", len(assert.Must(s.Conversations(t.Context(), operator.Principal, Filter{UserID: "ada"})).Conversations), 0)
	})
}
