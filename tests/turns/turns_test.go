package turns

import (
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestATurnStreamsItsTextAndToolCalls(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c := w.member(alice)
		held := hold(t, c, "") // its first words have come through the gateway while the model waits
		close(w.release)
		held.want("text")
		if done := held.want("done"); done.Text != "Let me think. Done." || done.SessionID != held.SessionID {
			t.Errorf("done: %+v", done)
		}

		w.Operator().PutDocument("default", harness.Document{Path: "ops/deploy.md", Content: "We deploy on Tuesdays."})
		searching := stream(t, c, held.SessionID, use("memory_search", object{"query": "deploy"}))
		for _, status := range []string{"running", "completed"} {
			if event := searching.want("tool"); event.Tool != "memory_search" || event.Status != status {
				t.Errorf("want memory_search %s, got %+v", status, event)
			}
		}
		assert.Contains(t, searching.want("text").Text, "Tuesdays")
		searching.want("done")
		found := traceOf(t, c, searching.TraceID)
		assert.Contains(t, found.steps(), "model:local/obedient:completed", "tool_call:memory_search:completed")
		if found.Status != "completed" || found.Channel != "api" {
			t.Errorf("trace: %+v", found)
		}
	})
}

func TestRequestsThatBeginNoTurn(t *testing.T) {
	w := start(t, harness.Options{})
	c := w.member(alice)
	wantFailure(t, c.Post(turnsPath, question("", " ")), http.StatusBadRequest, "invalid_input")
	wantFailure(t, c.Post(turnsPath, question("", "a\x00b")), http.StatusBadRequest, "invalid_input")
	wantFailure(t, c.Post(turnsPath, question("", strings.Repeat("x", 200_000))), http.StatusRequestEntityTooLarge, "too_large")
	wantFailure(t, c.Post(turnsPath, question("no-such", "hi")), http.StatusNotFound, "not_found")
	wantFailure(t, c.Post("/v1/agents/nobody/turns", question("", "hi")), http.StatusNotFound, "not_found")
	wantFailure(t, c.With("Accept", "text/event-stream").Post(turnsPath, question("", "")), http.StatusBadRequest, "invalid_input")
	for _, scope := range []string{"operator.read", "mcp.tools.write"} {
		wantFailure(t, c.As(w.Operator().CreateKey(alice, scope).Secret).Post(turnsPath, question("", "hi")), http.StatusForbidden, "forbidden")
	}
	if asked, traces := len(w.model.Requests()), c.Traces("channel=api"); asked+len(traces) != 0 {
		t.Errorf("the model was asked %d times, and the traces are %v", asked, traces)
	}
}

// wantFailedTurn checks that a turn began, and failed with the cause on its trace too.
func wantFailedTurn(t *testing.T, c harness.Client, message string, status int, code string) outcome {
	t.Helper()
	failure := wantFailure(t, c.Post(turnsPath, question("", message)), status, code)
	if found := traceOf(t, c, failure.TraceID); found.Status != "error" || found.Reason != code {
		t.Errorf("trace: %+v", found)
	}
	return failure
}

func TestWithNoModelTheErrorNamesTheNextStep(t *testing.T) {
	in := harness.Start(t, harness.Options{})
	assert.Contains(t, wantFailedTurn(t, in.Operator(), "hi", http.StatusConflict, "no_model").Error, "dewee providers")
}

func TestAModelThatCallsToolsForEverIsStopped(t *testing.T) {
	w := start(t, harness.Options{})
	wantFailedTurn(t, w.member(alice), "loop", http.StatusServiceUnavailable, "too_many_tool_calls")
}

func TestPartialTextIsKeptForItsUserAlone(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c, admin := w.member(alice), w.Client().As(w.Operator().CreateKey(carol, "operator.admin").Secret)
		var failure outcome
		c.Post(turnsPath, question("", "break")).Want(http.StatusServiceUnavailable).Decode(&failure)
		for _, reader := range []harness.Client{c, w.Operator()} {
			if spans := traceOf(t, reader, failure.TraceID).Spans; len(spans) != 1 || spans[0].Text != "Half an" || spans[0].Status != "error" {
				t.Errorf("spans: %+v", spans)
			}
		}
		seen := admin.Get("/v1/traces/" + failure.TraceID).OK().Body
		assert.Contains(t, seen, "local/obedient", failure.Code)
		assert.Lacks(t, seen, "Half an")
		w.member(bob).Get("/v1/traces/" + failure.TraceID).Want(http.StatusNotFound)
	})
}

func TestATurnIsCancelled(t *testing.T) {
	w := start(t, harness.Options{})
	c := w.member(alice)
	t.Run("by hanging up", func(t *testing.T) {
		c := c.For(t)
		held := hold(t, c, "")
		held.Close()
		if found := traceOf(t, c, held.TraceID); found.Status != "cancelled" || len(found.Spans) != 1 || found.Spans[0].Text != "Let me think" {
			t.Errorf("trace: %+v", found)
		}
		ask(c, held.SessionID, "go on")
		assert.Contains(t, w.lastPrompt(), "hold | Let me think | go on")
	})
	t.Run("by deleting its conversation", func(t *testing.T) {
		c := c.For(t)
		held := hold(t, c, "")
		c.Do(http.MethodDelete, "/v1/conversations/"+held.SessionID, nil).OK()
		held.wantError("turn_cancelled")
		if found := traceOf(t, c, held.TraceID); found.Status != "cancelled" || len(found.Spans) != 0 {
			t.Errorf("trace: %+v", found)
		}
	})
	t.Run("by revoking its key", func(t *testing.T) {
		key := w.Operator().For(t).CreateKey(bob, "operator.write")
		held := hold(t, c.For(t).As(key.Secret), "")
		w.Operator().For(t).Revoke(key)
		held.wantError("credential_revoked")
	})
}

func TestATurnHasADeadline(t *testing.T) {
	w := start(t, harness.Options{Env: harness.Env{"GOCLAW_TURNS_TIMEOUT_SECONDS": "1"}})
	wantFailedTurn(t, w.member(alice), "hold", http.StatusServiceUnavailable, "turn_timeout")
}

func TestTurnsAtOnceAreCapped(t *testing.T) {
	w := start(t, harness.Options{Env: harness.Env{"GOCLAW_TURNS_MAX_PER_USER": "1", "GOCLAW_TURNS_MAX_PER_TENANT": "2", "GOCLAW_TURNS_MAX": "3"}})
	other := w.Operator().In(w.Operator().CreateTenant("other").ID)
	w.giveModel(other)
	first := hold(t, w.member(alice), "")
	wantRefusal := func(c harness.Client, setting string) {
		t.Helper()
		response := c.Post(turnsPath, question("", "hi"))
		assert.Contains(t, wantFailure(t, response, http.StatusTooManyRequests, "too_many_turns").Error, setting+" ")
		assert.Contains(t, response.Header.Get("Retry-After"), "1")
	}
	wantRefusal(w.member(alice), "GOCLAW_TURNS_MAX_PER_USER") // another key of hers
	hold(t, w.member(bob), "")
	wantRefusal(w.member(carol), "GOCLAW_TURNS_MAX_PER_TENANT")
	hold(t, other, "")
	wantRefusal(other, "GOCLAW_TURNS_MAX")

	close(w.release)
	first.want("text")
	first.want("done")
	ask(w.member(alice), first.SessionID, "hi")
}

func TestStoppingLetsTurnsFinishWithinTheGrace(t *testing.T) {
	// An unfinished turn is stopped with a fifth of the shutdown grace period left, so that it can
	// store and report its failure.
	for grace, finishes := range map[int]bool{60: true, 12: false} {
		t.Run(strconv.Itoa(grace), func(t *testing.T) {
			w := start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_SHUTDOWN_GRACE_SECONDS": strconv.Itoa(grace)}})
			held := hold(t, w.Operator(), "")
			w.Runtimes[0].Signal(syscall.SIGTERM)
			want := "error"
			if finishes {
				harness.Eventually(t, "the runtime drains", func() bool { return w.Client().Get("/readyz").Status != http.StatusOK })
				close(w.release)
				held.want("text")
				held.want("done")
				want = "completed"
			} else {
				held.wantError("shutting_down")
			}
			if code := w.Runtimes[0].Wait(); code != 0 {
				t.Errorf("exit code %d", code)
			}
			w.Start()
			if found := traceOf(t, w.Operator(), held.TraceID); found.Status != want {
				t.Errorf("trace: %+v", found)
			}
		})
	}
}
