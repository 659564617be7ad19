package external

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func expecting(version int, body harness.Object) harness.Object {
	body = maps.Clone(body)
	body["expected_version"] = version
	return body
}

func TestOfEditsFromOneVersionOnlyOneIsMade(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, harness.Options{Env: allowLoopback}, func(t *testing.T, in *harness.Instance) {
		admin, tr := newAdmin(in), startTracker(t, issueTools...)
		tr.add(admin, harness.Object{})
		for _, edit := range []struct {
			method, path, deletion string
			body                   harness.Object
		}{
			{http.MethodPost, "/grants/agent", "/grants/agent/default", harness.Object{"agent_id": "default", "tool_deny": []string{"delete_*"}}},
			{http.MethodPut, "/user-credentials", "/user-credentials", harness.Object{"api_key": "hers"}},
			{http.MethodPatch, "/context-credentials/api", "/context-credentials/api", harness.Object{"api_key": "theirs"}},
			{http.MethodPut, "/oauth/config", "", harness.Object{"client_id": "ours"}},
			{http.MethodPatch, "", "", harness.Object{"timeout_sec": 5}},
		} {
			var first struct{ Version int }
			admin.Do(edit.method, trackerPath+edit.path, edit.body).OK().Decode(&first)
			admin.Do(edit.method, trackerPath+edit.path, expecting(0, edit.body)).Want(http.StatusConflict)
			rehearsal := expecting(first.Version, edit.body)
			rehearsal["validate_only"] = true
			admin.Do(edit.method, trackerPath+edit.path, rehearsal).OK()

			var made, refused atomic.Int64
			var editors sync.WaitGroup
			for range 4 {
				editors.Go(func() {
					if answer := admin.Do(edit.method, trackerPath+edit.path, expecting(first.Version, edit.body)); answer.Status == http.StatusOK {
						made.Add(1)
					} else if answer.Problem().Code == "version_conflict" {
						refused.Add(1)
					}
				})
			}
			editors.Wait()
			assert.Equal(t, edit.path+": made and refused", [2]int64{made.Load(), refused.Load()}, [2]int64{1, 3})
			if edit.path != "/oauth/config" {
				path := trackerPath + edit.deletion
				admin.Do(http.MethodDelete, fmt.Sprintf("%s?expected_version=%d", path, first.Version), nil).Want(http.StatusConflict)
				admin.Do(http.MethodDelete, path, nil).Want(http.StatusNoContent)
			}
		}
	})
}

func TestAServersVersionMovesOnlyWithItsSettings(t *testing.T) {
	t.Parallel()
	in, tr := harness.Start(t, harness.Options{Env: allowLoopback}), startTracker(t, issueTools...)
	admin := newAdmin(in)
	tr.add(admin, harness.Object{})
	first := getTracker(admin).Version
	admin.Post(trackerPath+"/reconnect", nil).OK()
	deny(admin, "delete_*").OK()
	admin.Do(http.MethodPut, trackerPath+"/user-credentials", harness.Object{"api_key": "hers"}).OK()
	assert.Equal(t, "the version", getTracker(admin).Version, first)

	// The first grant to a user turns require_user_grant on.
	admin.Post(trackerPath+"/grants/user", harness.Object{"user_id": "ada@example.test"}).OK()
	assert.Equal(t, "the exit code", in.CLI("mcp", "update", "tracker", "--timeout", "5s", "--expected-version", fmt.Sprint(first)).Run(t).ExitCode, 6)

	admin.Do(http.MethodDelete, trackerPath, nil).Want(http.StatusNoContent)
	tr.add(admin, harness.Object{})
	admin.Do(http.MethodPatch, trackerPath, expecting(first, harness.Object{"enabled": false})).Want(http.StatusConflict)
}

func TestAddingAHeaderKeepsTheKey(t *testing.T) {
	t.Parallel()
	in, tr := harness.Start(t, harness.Options{Env: allowLoopback}), startTracker(t, "list_issues")
	admin := newAdmin(in)
	tr.add(admin, harness.Object{"api_key": "shared"})
	sent := func() string {
		admin.CallExternal("tracker", "list_issues", nil)
		return tr.lastHeader("Authorization") + "/" + tr.lastHeader("X-Team") + "/" + tr.lastHeader("X-Floor")
	}
	for path, whose := range map[string][]string{"/user-credentials": {"--user", "ada@example.test"}, "/context-credentials/api": {"--channel", "api"}} {
		set := func(flags ...string) {
			in.CLI(append(append([]string{"mcp", "credentials", "set", "tracker"}, whose...), flags...)...).MustRun(t)
		}
		set("--api-key", "own")
		admin.Do(http.MethodPut, trackerPath+path, harness.Object{"headers": harness.Object{"X-Team": "blue"}}).OK()
		assert.Equal(t, "after a PUT", sent(), "Bearer own/blue/")
		set("--header", "X-Floor:2")
		assert.Equal(t, "after the command", sent(), "Bearer own/blue/2")
		set("--unset-api-key", "--unset-header", "x-team")
		assert.Equal(t, "after removing two", sent(), "Bearer shared//2")
		set("--unset-header", "X-Floor")
		assert.Equal(t, "after removing the last", sent(), "Bearer shared//")
	}
}
