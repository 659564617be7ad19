package external

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAServerThatFailsIsShownAsFailing(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Env: allowLoopback})
	for failure, answer := range map[string]func(w http.ResponseWriter, id string){
		"in text": func(w http.ResponseWriter, _ string) {
			http.Error(w, "the disk is gone", http.StatusInternalServerError)
		},
		"behind HTTP 200": func(w http.ResponseWriter, id string) {
			reply(w, http.StatusOK, id, `"error":{"code":-32603,"message":"the disk is gone"}`)
		},
		"in JSON-RPC": func(w http.ResponseWriter, id string) {
			reply(w, http.StatusInternalServerError, id, `"error":{"code":-32603,"message":"the disk is gone"}`)
		},
	} {
		for occasion, ask := range map[string]func(admin harness.Client){
			"a call":    func(admin harness.Client) { admin.Post(trackerPath+"/tools/list_issues/call", nil) },
			"a listing": func(admin harness.Client) { admin.Get(trackerPath + "/tools") },
			"a test":    func(admin harness.Client) { admin.Post(trackerPath+"/test", nil) },
		} {
			t.Run(occasion+" fails "+failure, func(t *testing.T) {
				admin, tr := in.Operator().For(t), startTracker(t, "list_issues")
				tr.add(admin, harness.Object{})
				defer admin.Do(http.MethodDelete, trackerPath, nil)
				admin.CallExternal("tracker", "list_issues", nil)
				assert.Equal(t, "at first", getTracker(admin).Status, "connected")

				tr.answerWith(func(w http.ResponseWriter, _, id string) bool { answer(w, id); return true })
				ask(admin)
				failing := getTracker(admin)
				assert.Equal(t, "while it fails", failing.Status, "failed")
				assert.Contains(t, failing.Error, "the disk is gone")

				tr.answerWith(nil)
				ask(admin)
				assert.Equal(t, "once it works again", getTracker(admin).Status, "connected")
			})
		}
	}

	admin, tr := in.Operator(), startTracker(t, "list_issues")
	tr.add(admin, harness.Object{})
	tr.answerWith(func(w http.ResponseWriter, _, _ string) bool {
		w.WriteHeader(http.StatusInternalServerError)
		return true
	})
	admin.Post(trackerPath+"/test", nil).OK()
	assert.Contains(t, in.CLI("mcp", "get", "tracker").MustRun(t), "failed", "500")

	tr.answerWith(func(w http.ResponseWriter, method, id string) bool {
		if method == "tools/call" {
			reply(w, http.StatusOK, id, `"error":{"code":-32602,"message":"no such issue"}`)
		}
		return method == "tools/call"
	})
	admin.Post(trackerPath+"/tools/list_issues/call", nil).Want(http.StatusBadRequest)
	assert.Equal(t, "after it has refused one call's arguments", getTracker(admin).Status, "connected")
}
