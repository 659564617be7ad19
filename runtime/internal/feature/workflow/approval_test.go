package workflow

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func (w *world) decide(p access.Principal, id, node string, approved bool) error {
	return assert.ErrorOf(w.Decide(w.ctx, p, id, approved, Decision{Node: node, Comment: "why"}))
}

func (w *world) countApprovals(p access.Principal) int {
	w.t.Helper()
	list, err := w.Approvals(w.ctx, p)
	w.must(err)
	return len(list.Runs)
}

func TestAnApprovalWaitsForSomeoneWhoMayDecide(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", linear("type: approval, message: 'Send ${input.what}?', approvers: [bob, alice]", "type: approval, message: again", send("${steps.n1.by}")))
		id := w.start(w.alice, "a", `{"what": "it"}`)
		assert.Equal(t, "the run", outcome(w.work(id)), "waiting_approval n1")
		assert.Equal(t, "the message", w.seenBy(w.bob, id).Approval.Message, "Send it?")
		assert.Equal(t, "who is asked", [3]int{w.countApprovals(w.bob), w.countApprovals(w.alice), w.countApprovals(w.admin)}, [3]int{1, 0, 0})
		w.wantFault(fault.KindForbidden, w.decide(w.alice, id, "n1", true))
		w.wantFault(fault.KindForbidden, w.decide(w.admin, id, "n1", true))
		w.wantFault(fault.KindNotFound, w.decide(w.eve, id, "n1", true))

		w.must(w.decide(w.bob, id, "n1", true))
		assert.Equal(t, "the run", outcome(w.work(id)), "waiting_approval n2")
		w.wantFault(fault.KindConflict, w.decide(w.admin, id, "n1", true)) // a late answer to the first question
		w.wantCalls("")
		w.must(w.decide(w.admin, id, "n2", true))
		assert.Equal(t, "the run", outcome(w.work(id)), `completed end {"text":"bob"}`)
	})
}

func TestARejectionTakesItsEdgeOrFailsTheRun(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for slug, want := range map[string]string{
			w.published("plain", linear("type: approval, message: a, role: member, allow_self: true", send("a"))): "failed n1 rejected",
			w.published("branched", quoted(`
nodes:
- {id: start, type: start}
- {id: n1, type: approval, message: a, role: member, allow_self: true}
- {id: yes, type: end}
- {id: no, type: end, output: "${steps.n1}"}
edges: [{from: start, to: n1}, {from: n1, to: yes}, {from: n1, to: no, when: rejected}]`)): `completed no {"approved":false,"by":"alice","comment":"why"}`,
		} {
			id := w.work(w.start(w.alice, slug, "")).ID
			w.must(w.decide(w.alice, id, "n1", false))
			assert.Equal(t, slug, outcome(w.work(id)), want)
		}
		w.wantCalls("")
	})
}

func TestAnApprovalExpires(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.work(w.start(w.alice, w.published("a", linear("type: approval, message: a", send("a"))), "")).ID
		assert.Equal(t, "before its time", outcome(w.work(id)), "waiting_approval n1")
		w.makeDue(id)
		assert.Equal(t, "after it", outcome(w.work(id)), "failed n1 approval_expired")
		w.wantFault(fault.KindConflict, w.decide(w.admin, id, "n1", true))
		w.wantCalls("")
	})
}
