package workflow

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestARefusedDraftStoresNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		audited := w.count("audit")
		w.wantFault(fault.KindInvalid, assert.ErrorOf(w.Create(w.ctx, w.alice, "a", linear("type: sleep"))))
		w.wantFault(fault.KindInvalid, assert.ErrorOf(w.Create(w.ctx, w.alice, "a", linear("type: tool, tool: workflow, arguments: {action: publish}"))))
		for _, slug := range []string{"", "Upper", "a/b", "runs"} {
			w.wantFault(fault.KindInvalid, assert.ErrorOf(w.Create(w.ctx, w.alice, slug, linear(look("a")))))
		}
		assert.Equal(t, "workflows", w.count("workflows"), 0)
		assert.Equal(t, "audit entries", w.count("audit"), audited)

		w.draft("a", linear(look("first")))
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Create(w.ctx, w.bob, "a", linear(look("second")))))
		w.wantFault(fault.KindInvalid, assert.ErrorOf(w.Update(w.ctx, w.bob, "a", 1, linear("type: sleep"))))
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Update(w.ctx, w.bob, "a", 2, linear(look("second")))))
		found, err := w.Get(w.ctx, w.bob, "a")
		w.must(err)
		assert.Equal(t, "the draft is untouched", found.Version == 1 && mentions(t, found.Definition, "first"), true)
	})
}

func TestOfEditsToOneVersionOneWins(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.draft("a", linear(look("first")))
		var won atomic.Int32
		var editors sync.WaitGroup
		for range 8 {
			editors.Go(func() {
				if _, err := w.Update(w.ctx, w.bob, "a", 1, linear(look("second"))); err == nil {
					won.Add(1)
				} else {
					w.wantFault(fault.KindConflict, err)
				}
			})
		}
		editors.Wait()
		assert.Equal(t, "edits that were stored", won.Load(), 1)
	})
}

func TestPublishingApprovesOnlyTheReviewedDraft(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		reviewed := PublishRequest{Version: w.draft("a", linear(look("reviewed"))).Version}
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Start(w.ctx, w.alice, "a", StartRequest{})))
		requested, err := w.RequestPublish(w.ctx, w.alice, "a", 0)
		w.must(err)
		assert.Equal(t, "requested by", requested.RequestedBy, "alice")

		edited, err := w.Update(w.ctx, w.alice, "a", 1, linear(look("edited")))
		w.must(err)
		assert.Equal(t, "requested by, after an edit", edited.RequestedBy, "")
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", reviewed)))
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.RequestPublish(w.ctx, w.alice, "a", reviewed.Version)))

		w.must(w.Delete(w.ctx, w.admin, "a", db.Precondition{}))
		w.wantFault(fault.KindNotFound, assert.ErrorOf(w.Get(w.ctx, w.admin, "a")))
		w.draft("a", linear(look("swapped")))
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", reviewed)))
		assert.Equal(t, "published versions", w.count("workflow_versions"), 0)
	})
}

func TestAPublishedVersionNeverChanges(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", linear(look("one")))
		w.must(assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", PublishRequest{Version: 1})))
		w.must(assert.ErrorOf(tenant.New(w.db).CreateAgent(w.ctx, w.admin, tenant.NewAgent{Key: "ops"})))
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", PublishRequest{Version: 1, Agent: "ops"})))

		w.must(assert.ErrorOf(w.Update(w.ctx, w.alice, "a", 1, linear(look("two")))))
		early := w.start(w.alice, "a", "")
		w.wantFault(fault.KindNotFound, assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", PublishRequest{Version: 2, Agent: "absent"})))
		w.must(assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", PublishRequest{Version: 2})))
		w.wantFault(fault.KindConflict, w.Delete(w.ctx, w.admin, "a", db.Precondition{}))
		assert.Equal(t, "the earlier run", outcome(w.work(early)), `completed end {"text":"one"}`)
		assert.Equal(t, "a later run", outcome(w.work(w.start(w.alice, "a", ""))), `completed end {"text":"two"}`)

		first, err := w.Version(w.ctx, w.bob, "a", 1)
		w.must(err)
		assert.Equal(t, "version 1 is kept", mentions(t, first.Definition, "one") && first.PublishedBy == "admin", true)
	})
}

func TestEachChangeNeedsItsScopeInItsOwnWorkspace(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		definition := linear(look("a"))
		w.published("a", definition)
		id := w.start(w.alice, "a", "")
		viewer := w.member(w.operator, "viewer", access.Viewer)
		for kind, p := range map[fault.Kind]access.Principal{fault.KindForbidden: viewer, fault.KindNotFound: w.eve} {
			w.wantFault(kind, assert.ErrorOf(w.Update(w.ctx, p, "a", 1, definition)))
			w.wantFault(kind, assert.ErrorOf(w.RequestPublish(w.ctx, p, "a", 0)))
			w.wantFault(kind, assert.ErrorOf(w.Publish(w.ctx, p, "a", PublishRequest{Version: 1})))
			w.wantFault(kind, assert.ErrorOf(w.DryRun(w.ctx, p, "a", DryRunRequest{})))
			w.wantFault(kind, assert.ErrorOf(w.Start(w.ctx, p, "a", StartRequest{})))
			w.wantFault(kind, assert.ErrorOf(w.Cancel(w.ctx, p, id)))
			w.wantFault(kind, w.Delete(w.ctx, p, "a", db.Precondition{}))
		}
		w.wantFault(fault.KindForbidden, assert.ErrorOf(w.Create(w.ctx, viewer, "b", definition)))
		w.wantFault(fault.KindForbidden, assert.ErrorOf(w.Publish(w.ctx, w.alice, "a", PublishRequest{Version: 1})))
		w.wantFault(fault.KindForbidden, w.Delete(w.ctx, w.alice, "a", db.Precondition{}))
		w.wantFault(fault.KindNotFound, assert.ErrorOf(w.Get(w.ctx, w.eve, "a")))
		foreign, err := w.List(w.ctx, w.eve, db.Page{})
		w.must(err)
		assert.Equal(t, "workflows that another workspace sees", len(foreign.Workflows), 0)
	})
}
