package rules

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// startWaiting returns once a call that never ends by itself is in flight.
func startWaiting(t *testing.T, session harness.MCP) *harness.Stream {
	t.Helper()
	stream := session.Open("tools/call", object{"name": "test_wait", "_meta": object{"progressToken": "mine"}})
	progress := stream.Message()
	assert.DeepEqual(t, "first message", progress.Method, "notifications/progress")
	assert.ContainsFold(t, string(progress.Params), `"progressToken":"mine"`)
	return stream
}

// running returns how many test_wait calls are in flight in the whole instance.
func running(session harness.MCP) int {
	var count struct{ Calls int }
	session.Call("test_running", nil).Structured(&count)
	return count.Calls
}

func TestProgressArrivesAtOnceAndUncompressed(t *testing.T) {
	t.Parallel()
	harness.InBothEras(t, func(t *testing.T, era harness.Era) {
		reader := withTestTools.workspace(t).reader().With("Accept-Encoding", "gzip, zstd")
		stream := startWaiting(t, reader.MCP(era))
		assert.ContainsFold(t, stream.Header.Get("Content-Type"), "text/event-stream")
		assert.DeepEqual(t, "Content-Encoding", stream.Header.Get("Content-Encoding"), "")
		assert.DeepEqual(t, "X-Accel-Buffering", stream.Header.Get("X-Accel-Buffering"), "no")
		assert.DeepEqual(t, "Content-Encoding of a long reply", list(reader).OK().Header.Get("Content-Encoding"), "")
	})
}

func TestProgressEndsWithTheResultAndComesOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	reader := withTestTools.workspace(t).reader()
	params := object{"name": "test_tool_with_progress", "_meta": object{"progressToken": 7}}
	stream := mcp(reader).Open("tools/call", params)
	for range 3 {
		assert.DeepEqual(t, "message", stream.Message().Method, "notifications/progress")
	}
	assert.DeepEqual(t, "id of the result", string(stream.Message().ID), "1")
	_, more := stream.Next()
	assert.DeepEqual(t, "the stream goes on", more, false)

	assert.ContainsFold(t, mcp(reader).Call("test_tool_with_progress", nil).OK().Header.Get("Content-Type"), "application/json")
	assert.ContainsFold(t, mcp(reader.With("Accept", "application/json")).Do("tools/call", params).OK().Header.Get("Content-Type"), "application/json")
}

func TestASilentCallIsKeptAlive(t *testing.T) {
	t.Parallel()
	event, _ := startWaiting(t, mcp(withTestTools.workspace(t).reader())).Next()
	if event.Comment == "" || event.Data != "" {
		t.Errorf("got %+v, want a comment before the call's deadline", event)
	}
}

func TestOnlyHangingUpCancelsACall(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{TestTools: true, Env: harness.RaisedLimits().With(harness.Env{
		"GOCLAW_MCP_PUBLIC_MAX_CONCURRENT_TOOL_CALLS": "1", "GOCLAW_MCP_PUBLIC_TOOL_CALL_TIMEOUT_SECONDS": "600",
	})})
	harness.InBothEras(t, func(t *testing.T, era harness.Era) {
		w := newWorkspace(t, in)
		caller, stranger := w.reader().MCP(era), newWorkspace(t, in).reader().MCP(era)
		stream := startWaiting(t, caller)

		stranger.Do("notifications/cancelled", object{"requestId": 1}).Want(http.StatusAccepted)
		assert.DeepEqual(t, "calls running after a stranger cancelled the same id", running(stranger), 1)
		wantOverLimit(t, caller.Call("test_simple_text", nil), "too_many_concurrent_calls")

		stream.Close()
		harness.Eventually(t, "the slot is free", func() bool { return caller.Call("test_simple_text", nil).Status == http.StatusOK })
		assert.DeepEqual(t, "calls running", running(stranger), 0)
		assert.DeepEqual(t, "traced as cancelled", w.traces(t, "status=cancelled", 1)[0].Name, "test_wait")
	})
}

var listening = object{"notifications": object{"resourcesListChanged": true}}

func subscribe(t *testing.T, c harness.Client) *harness.Stream {
	t.Helper()
	stream := mcp(c).Open("subscriptions/listen", listening)
	assert.DeepEqual(t, "first message", stream.Message().Method, "notifications/subscriptions/acknowledged")
	return stream
}

func TestSubscriptionsAreCappedAndEndWithTheirKey(t *testing.T) {
	t.Parallel()
	w := product.workspace(t)
	key := w.operator.ReadKey()
	var streams []*harness.Stream
	for range 8 {
		streams = append(streams, subscribe(t, w.as(key)))
	}
	assert.DeepEqual(t, "status of a ninth stream", mcp(w.as(key)).Open("subscriptions/listen", listening).Status, http.StatusTooManyRequests)
	search(w.as(key), "streams take no call's slot").Hits()

	w.operator.Revoke(key)
	for _, stream := range streams {
		assert.DeepEqual(t, "ends with an error", stream.Message().Error != nil, true)
		_, more := stream.Next()
		assert.DeepEqual(t, "the stream goes on", more, false)
	}
}
