package turns

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func wantConflict(t *testing.T, response *harness.Response) {
	t.Helper()
	wantFailure(t, response, http.StatusConflict, "version_conflict")
}

func wantCLIConflict(t *testing.T, w *world, args ...string) {
	t.Helper()
	if ran := w.CLI(args...).Run(t); ran.ExitCode != 6 {
		t.Errorf("%v: %+v", args, ran)
	}
}

func TestOfWritesThatReplaceOneVersionOneWins(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c := w.Operator()
		for path, write := range map[string]struct {
			method string
			body   object
		}{
			"/v1/default-models":  {http.MethodPut, object{"models": []string{"local/other"}}},
			"/v1/providers/local": {http.MethodPatch, object{"api_key": "another-key"}},
		} {
			var before, after struct{ Version int }
			c.Get(path).OK().Decode(&before)
			write.body["expected_version"] = before.Version
			var won, lost atomic.Int32
			var writers sync.WaitGroup
			for range 6 {
				writers.Go(func() {
					switch c.Do(write.method, path, write.body).Status {
					case http.StatusOK:
						won.Add(1)
					case http.StatusConflict:
						lost.Add(1)
					}
				})
			}
			writers.Wait()
			assert.Equal(t, path+": won and lost", [2]int32{won.Load(), lost.Load()}, [2]int32{1, 5})

			write.body["expected_version"], write.body["validate_only"] = before.Version+1, true
			c.Do(write.method, path, write.body).OK()
			c.Get(path).OK().Decode(&after)
			assert.Equal(t, path+": the version", after.Version, before.Version+1)
		}
		var read object
		c.Get("/v1/default-models").OK().Decode(&read)
		c.Do(http.MethodPut, "/v1/default-models", read).OK()
		wantConflict(t, c.Do(http.MethodPut, "/v1/default-models", read))
		wantCLIConflict(t, w, "providers", "default", "local/a", "--expected-version", "1")
		wantCLIConflict(t, w, "providers", "update", "local", "--api-key", "k", "--expected-version", "1")
	})
}

func TestADeletionMayNameWhatItDeletes(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c := w.Operator()
		c.Post("/v1/providers", object{"name": "spare", "base_url": w.model.BaseURL}).OK()
		c.Do(http.MethodPatch, "/v1/providers/spare", object{"api_key": "new-key"}).OK()
		publish(c, "greet", asking(object{"message": "hi"}))
		c.Do(http.MethodPut, "/v1/workflows/greet", object{"expected_version": 1, "definition": asking(object{"message": "hello"})}).OK()
		conversation := ask(c, ask(c, "", "one").SessionID, "two").SessionID

		for noun, name := range map[string]string{"providers": "spare", "workflows": "greet", "conversations": conversation} {
			path := "/v1/" + noun + "/" + name
			wantConflict(t, c.Do(http.MethodDelete, path+"?expected_version=1", nil))
			wantCLIConflict(t, w, noun, "delete", name, "--expected-version", "1")
			c.Do(http.MethodDelete, path+"?expected_version=2&validate_only=true", nil).OK()
			w.CLI(noun, "delete", name, "--expected-version", "2").MustRun(t)
			c.Get(path).Want(http.StatusNotFound)
		}
	})
}

func TestARunMayNameItsVersion(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c := w.Operator()
		c.CreateAgent("second")
		publish(c, "greet", asking(object{"message": "hi"}))
		save := func(replaces int, node object) {
			c.Do(http.MethodPut, "/v1/workflows/greet", object{"expected_version": replaces, "definition": asking(node)}).OK()
		}
		save(1, object{"message": "hi", "personal": true})
		c.Post("/v1/workflows/greet/publish", object{"version": 2, "agent": "second"}).OK()
		save(2, object{"message": "hi"})

		wantConflict(t, c.Post("/v1/workflows/greet/run", object{"expected_version": 1}))
		wantCLIConflict(t, w, "workflows", "run", "greet", "--expected-version", "1")
		assert.Contains(t, ask(c, "", use("workflow", object{"action": "run", "slug": "greet", "expected_version": 1})).Text, "nothing was run")
		assert.Contains(t, c.Get("/v1/workflows/runs").OK().Body, `"runs":[]`)
		assert.Contains(t, c.Post("/v1/workflows/greet/run", object{"expected_version": 2}).OK().Body, `"version":2`)

		// Only the published version reads personal data.
		assert.Contains(t, w.CLI("workflows", "get", "greet").MustRun(t), "Published effect", "reads the personal data")
		assert.Contains(t, ask(c, "", use("workflow", object{"action": "get", "slug": "greet"})).Text, `"published_effects":["ask reads the personal data`)
	})
}
