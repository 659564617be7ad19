package turns

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAConversationGoesOnAtAnotherReplica(t *testing.T) {
	w := start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true})
	c := w.member(alice)
	one, two := c.At(w.Runtimes[0].URL), c.At(w.Runtimes[1].URL)

	id := ask(one, "", "first").SessionID
	ask(two, id, "second")
	assert.Contains(t, w.lastPrompt(), "first | You said: first | second")

	held := hold(t, one, id)
	for _, replica := range []harness.Client{one, two} {
		wantFailure(t, replica.Post(turnsPath, question(id, "me too")), http.StatusConflict, "conversation_busy")
	}
	two.Post("/v1/conversations/"+id+"/cancel", nil).OK()
	held.wantError("turn_cancelled")

	held = hold(t, one, id)
	w.Runtimes[0].Kill()
	harness.Eventually(t, "the dead replica's lease runs out", func() bool { return two.Post(turnsPath, question(id, "third")).Status == http.StatusOK })
	assert.Lacks(t, w.lastPrompt(), "me too")
	if found := traceOf(t, two, held.TraceID); found.Status != "error" || found.Reason != "interrupted" {
		t.Errorf("trace: %+v", found)
	}
}

func TestOfTurnsThatBeginAtOnceOneIsTaken(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		const racers = 8
		c := w.member(alice)
		id := ask(c, "", "first").SessionID
		statuses := make(chan int, racers)
		var racing sync.WaitGroup
		for range racers {
			racing.Go(func() { statuses <- c.Post(turnsPath, question(id, "hold")).Status })
		}
		for range racers - 1 {
			if status := <-statuses; status != http.StatusConflict {
				t.Errorf("status %d", status)
			}
		}
		close(w.release)
		racing.Wait()
		if status := <-statuses; status != http.StatusOK {
			t.Errorf("the winner got %d", status)
		}
		assert.Contains(t, c.Get("/v1/conversations/"+id).OK().Body, `"turn_count":2`)
	})
}

func TestALongConversationShowsTheModelItsEnd(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c, filler := w.member(alice), strings.Repeat(".", 40_000)
		id := ask(c, "", "one"+filler).SessionID
		for _, message := range []string{"two" + filler, "three" + filler, "four"} {
			ask(c, id, message)
		}
		assert.Contains(t, w.lastPrompt(), "two.", "three.")
		assert.Lacks(t, w.lastPrompt(), "one.")
		assert.Contains(t, ask(c, id, use("sessions_history", object{})).Text, `"message":"one.`, `"next_from":2`)

		page := c.Get("/v1/conversations/" + id + "?limit=1&cursor=3").OK().Body
		assert.Contains(t, page, `"text":"You said: four"`, `"next_cursor":"4"`)
	})
}

func TestConversationsAreForTheirUserAndTheGatewayToken(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		operator, c := w.Operator(), w.member(alice)
		id := ask(c, "", "my salary").SessionID
		path := "/v1/conversations/" + id
		assert.Contains(t, w.member(alice).Get("/v1/conversations").OK().Body, id) // with any of her keys
		assert.Contains(t, operator.Get("/v1/conversations?user_id=Alice@example.test").OK().Body, id)
		assert.Contains(t, operator.Get(path).OK().Body, "You said: my salary")

		elsewhere := operator.In(operator.CreateTenant("other").ID)
		w.giveModel(elsewhere)
		admin, ownerless := c.As(operator.CreateKey(carol, "operator.admin").Secret), c.As(operator.CreateKey("", "operator.admin").Secret)
		strangers := []harness.Client{w.member(bob), admin, ownerless, elsewhere, c.As(elsewhere.CreateKey(alice, "operator.write").Secret)}
		for _, stranger := range strangers {
			stranger.Get(path).Want(http.StatusNotFound)
			stranger.Post(path+"/cancel", nil).Want(http.StatusNotFound)
			stranger.Do(http.MethodDelete, path, nil).Want(http.StatusNotFound)
		}
		admin.Get("/v1/conversations?user_id=" + alice).Want(http.StatusForbidden)

		snoop := []string{use("sessions_list", object{}), use("sessions_history", object{"session_id": id}), use("session_status", object{"session_id": id})}
		for _, stranger := range append(strangers, operator) {
			stranger.Post(turnsPath, question(id, "hi")).Want(http.StatusNotFound)
			assert.Lacks(t, stranger.Get("/v1/conversations").OK().Body, id)
			seen := ask(stranger, "", snoop...).Text
			assert.Lacks(t, seen, "salary")
			assert.Contains(t, seen, "conversation not found")
		}
		assert.Contains(t, ask(c, "", snoop...).Text, `"title":"my salary"`, `"text":"You said: my salary"`, `"input_tokens"`)

		operator.CreateAgent("second")
		c.Post("/v1/agents/second/turns", question(id, "hi")).Want(http.StatusNotFound)
		assert.Lacks(t, c.Post("/v1/agents/second/turns", question("", snoop...)).OK().Body, "salary")
	})
}

func TestRemovingAMemberDeletesConversationsOnlyWhenTold(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		operator := w.Operator()
		hers, his := ask(w.member(alice), "", "my salary"), ask(w.member(bob), "", "hello")
		var removal struct{ Kept, Ended map[string]int }
		if operator.Do(http.MethodDelete, "/v1/members/"+alice, nil).OK().Decode(&removal); removal.Kept["conversations"] != 1 {
			t.Errorf("removal: %+v", removal)
		}
		assert.Contains(t, operator.Get("/v1/traces/"+hers.TraceID).OK().Body, "salary")
		operator.Get("/v1/conversations/" + hers.SessionID).OK()

		if operator.Do(http.MethodDelete, "/v1/members/"+alice+"?delete_data=true", nil).OK().Decode(&removal); removal.Ended["conversations"] != 1 {
			t.Errorf("removal: %+v", removal)
		}
		assert.Lacks(t, operator.Get("/v1/traces/"+hers.TraceID).OK().Body, "salary")
		operator.Get("/v1/conversations/" + hers.SessionID).Want(http.StatusNotFound)
		operator.Get("/v1/conversations/" + his.SessionID).OK()
	})
}
