package skills

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	listChanged = "notifications/resources/list_changed"
	updated     = "notifications/resources/updated"
)

var toTheList = object{"resourcesListChanged": true}

func listen(t *testing.T, session harness.MCP, to object) *harness.Stream {
	t.Helper()
	stream := session.Open("subscriptions/listen", object{"notifications": to})
	hears(t, stream, "notifications/subscriptions/acknowledged")
	return stream
}

func hears(t *testing.T, stream *harness.Stream, method string, params ...string) {
	t.Helper()
	message := stream.Message()
	assert.Equal(t, "next message", message.Method, method)
	assert.Contains(t, string(message.Params), append(params, `"io.modelcontextprotocol/subscriptionId":1`)...)
}

// ends checks that the stream's next message is the error that ends it, and that nothing follows.
func ends(t *testing.T, stream *harness.Stream) {
	t.Helper()
	if message := stream.Message(); message.Error == nil {
		t.Errorf("got %s %s, want the error that ends the stream", message.Method, message.Params)
	}
	_, more := stream.Next()
	assert.Equal(t, "the stream goes on", more, false)
}

func TestChangesReachOnlyTheirWorkspaceOnEveryReplica(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true})
	writer, far := in.Operator().At(in.Runtimes[0].URL), in.Client().At(in.Runtimes[1].URL)
	next := writer.In(writer.CreateTenant("globex").Slug)
	key, nextKey := writer.ReadKey(), next.ReadKey()
	upload(t, writer, files{}.with("a", "First.").with("b", "Steady.")).OK()
	assert.Equal(t, "found on the other replica", find(mcpAs(far, key), "first"), "a")

	watched := []string{"skill://a/SKILL.md", "skill://b/SKILL.md"}
	lists := []*harness.Stream{listen(t, mcpAs(far, key), toTheList), listen(t, mcpAs(in.Client(), key), toTheList)}
	watcher := listen(t, mcpAs(far, key), object{"resourceSubscriptions": watched})
	neighbour := listen(t, mcpAs(far, nextKey), object{"resourcesListChanged": true, "resourceSubscriptions": watched})
	allHear := func() {
		for _, stream := range lists {
			hears(t, stream, listChanged)
		}
		hears(t, watcher, updated, `"uri":"skill://a/SKILL.md"`)
	}

	upload(t, writer, files{}.with("a", "Second.")).OK()
	assert.Equal(t, "found at once", find(mcpAs(far, key), "second"), "a")
	allHear()
	writer.Do(http.MethodDelete, "/v1/skills/a", nil).OK()
	assert.Equal(t, "found after its deletion", find(mcpAs(far, key), "second"), "")
	allHear()

	writer.Revoke(key)
	next.Revoke(nextKey)
	for _, stream := range append(lists, watcher, neighbour) {
		ends(t, stream)
	}
}

func TestStreamsAreCappedForEachCredential(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Env: harness.RaisedLimits().With(harness.Env{"GOCLAW_MCP_PUBLIC_MAX_STREAMS": "2"})})
	key := in.Operator().ReadKey()
	session := mcpAs(in.Client(), key)
	open := func() int { return session.Open("subscriptions/listen", object{"notifications": toTheList}).Status }

	tooMany := session.Do("subscriptions/listen", object{"notifications": object{"resourceSubscriptions": make([]string, 101)}})
	assert.Contains(t, tooMany.Message().Error.Message, "at most 100")

	first, second := listen(t, session, toTheList), listen(t, session, toTheList)
	assert.Equal(t, "status of a third stream", open(), http.StatusTooManyRequests)
	sibling := listen(t, mcpAs(in.Client(), in.Operator().ReadKey()), toTheList)
	first.Close()
	harness.Eventually(t, "a closed stream frees its place", func() bool { return open() == http.StatusOK })

	in.Operator().Post("/v1/api-keys/"+key.ID+"/rotate", nil).OK()
	upload(t, in.Operator(), files{}.with("a", "After the rotation.")).OK()
	ends(t, second)
	hears(t, sibling, listChanged)
}
