package workspace

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestANoteIsFoundAtOnceByItsOwnerAlone(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, allOn(harness.Env{"GOCLAW_MCP_WORKSPACE_CONFIG_WRITE": ""}), func(t *testing.T, in *harness.Instance) {
		operator, s := in.Operator(), newUser(t, in, ann, notes)
		operator.PutDocument("default", harness.Document{Path: "team.md", Content: "Lunch is at noon."})
		public := func(user string) harness.MCP {
			return in.Client().As(operator.CreateKey(user, "mcp.tools.read").Secret).MCP(harness.Era2025)
		}
		anns, bobs, question := public(ann), public(bob), object{"query": "oolong"}
		anns.Call("memory_search", question).Hits() // so that there is an index to go stale

		version := s.edit("remember", object{"path": "notes/tea.md", "content": "I drink oolong."})
		s.fails("remember", object{"path": "notes/tea.md", "expected_version": version}, `"content" is missing`)
		if hits := anns.Call("memory_search", question).Hits(); len(hits) != 1 || hits[0].Path != "notes/tea.md" || hits[0].Scope != "personal" {
			t.Errorf("its owner found %+v", hits)
		}
		if hits := bobs.Call("memory_search", question).Hits(); len(hits) != 0 {
			t.Errorf("another user found %+v", hits)
		}
		newUser(t, in, "cat@example.test", notes).fails("forget", object{"path": "notes/tea.md"}, "no personal document")
		s.ok("forget", object{"path": "notes/tea.md"})
		if hits := anns.Call("memory_search", question).Hits(); len(hits) != 0 {
			t.Errorf("after forget: %+v", hits)
		}

		// No argument lets these tools reach a shared document or another user's note.
		s.fails("forget", object{"path": "team.md"}, "no personal document")
		s.fails("remember", object{"path": "a.md", "content": "A", "scope": "shared"}, "scope")
		s.fails("remember", object{"path": "a.md", "content": "A", "user_id": bob}, "user_id")
		s.ok("remember", object{"path": "team.md", "content": "Lunch is at one."}, "takes the place of")
		s.ok("memory", object{"action": "get", "path": "team.md"}, "at one")
		s.ok("memory", object{"action": "get", "path": "team.md", "scope": "shared"}, "at noon")
	})
}

func TestAnOwnerSeesNoSecretNoOtherUsersTextAndNoOtherWorkspace(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, allOn(furnishable), func(t *testing.T, in *harness.Instance) {
		operator := in.Operator()
		furnish(operator)
		operator.CreateTenant("other")
		foreign := operator.In("other").CreateAgent("foreign")
		operator.In("other").PutDocument("foreign", harness.Document{Path: "a.md", Content: "foreign-text"})

		bobsKey := operator.CreateKey(bob, notes, "operator.write").Secret
		bobs := open(t, in, bobsKey)
		bobs.ok("remember", object{"path": "private-path.md", "content": "My allergy is private-text."})
		bobs.fails("remember", object{"path": "private-path.md", "content": "Again."}, "private-path")
		var run struct{ ID, Status string }
		in.Client().As(bobsKey).Post("/v1/workflows/known/run", object{"input": object{"note": "private-input"}}).OK().Decode(&run)
		harness.Eventually(t, "the run ends", func() bool {
			operator.Get("/v1/workflows/runs/" + run.ID).Decode(&run)
			return run.Status == "completed"
		})
		bobs.ok("workflow", object{"action": "run_status", "run_id": run.ID}, "private-input", "private-text")
		bobs.ok("memory", object{"action": "search", "query": "allergy"}, "private-text")
		bobs.ok("traces", nil, "private-path")

		operator.Post("/v1/members", object{"user_id": ann, "role": "owner"}).OK()
		owner := newUser(t, in, ann, notes, configure, "operator.admin")
		seen := operator.Get("/v1/audit").OK().Body + owner.ok("traces", nil, bob, "remember") +
			owner.ok("memory", object{"action": "search", "query": "allergy"}) + owner.ok("memory", object{"action": "list"}) +
			owner.ok("workflow", object{"action": "run_status", "run_id": run.ID}, bob) +
			owner.ok("external_servers", nil, "tracker") + owner.ok("agents", nil) + owner.ok("usage", nil, "remember") + owner.ok("workspace_status", nil)
		for _, trace := range operator.Traces("") {
			assert.Lacks(t, owner.ok("traces", object{"id": trace.ID}, trace.Name), "private-")
		}
		assert.Lacks(t, seen, "private-", "-secret", "127.0.0.1:1/", "foreign", bobsKey)
		owner.fails("memory", object{"action": "get", "path": "private-path.md"}, "there is no")

		for _, agent := range []string{foreign.Key, foreign.ID} {
			owner.fails("agents", object{"agent": agent}, "not found")
			owner.fails("memory", object{"action": "get", "path": "a.md", "agent": agent}, "does not exist")
			owner.fails("remember", object{"path": "a.md", "content": "A", "agent": agent}, "does not exist")
			owner.fails("agent_edit", object{"action": "update", "agent": agent, "name": "Mine", "expected_version": 1}, "not found")
		}

		// A user who is not an admin sees only their own calls.
		viewer := newUser(t, in, "cat@example.test", read)
		viewer.ok("usage", nil, `"calls":0`)
		viewer.fails("agents", object{"agent": "absent"}, "not found")
		viewer.Call("remember", nil)
		viewer.ok("usage", object{"days": 30}, `"days":7,"calls":3,"errors":1,"refused":1`)
		assert.Lacks(t, viewer.ok("traces", nil), bob, ann)
	})
}
