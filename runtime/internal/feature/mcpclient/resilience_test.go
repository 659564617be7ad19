package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestABadAnswerFailsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	endless := func(kind, start string) func(*exchange) {
		return func(x *exchange) {
			x.Header().Set("Content-Type", kind)
			fmt.Fprint(x, start)
			for filler := strings.Repeat("x", 1<<16); x.request.Context().Err() == nil; {
				fmt.Fprint(x, filler)
			}
		}
	}
	for name, bad := range map[string]struct {
		answer      func(*exchange)
		code, words string
	}{
		"silence":         {(*exchange).hang, connection.CodeTimeout, "peer did not answer within 3s"},
		"notifications":   {func(x *exchange) { x.flood("data: {\"method\":\"notifications/message\"}\n\n") }, connection.CodeTimeout, "within 3s"},
		"requests":        {func(x *exchange) { x.flood("data: {\"id\":1,\"method\":\"ping\"}\n\n") }, connection.CodeError, "flood of requests"},
		"endless JSON":    {endless("application/json", `{"result":"`), connection.CodeError, "more than 16 MiB"},
		"an endless line": {endless("text/event-stream", "data: "), connection.CodeError, "more than 16 MiB"},
		"a web page":      {func(x *exchange) { fmt.Fprint(x, "<html>") }, connection.CodeUnavailable, "text/html"},
		"a refused key":   {func(x *exchange) { x.WriteHeader(http.StatusUnauthorized) }, connection.CodeUnavailable, "refuses the API key"},
		"no result":       {func(x *exchange) { x.reply(`[]`) }, connection.CodeError, "not a result"},
		"odd content":     {func(x *exchange) { x.reply(`{"content":7}`) }, connection.CodeError, "no list of content"},
		"a question":      {func(x *exchange) { x.reply(`{"resultType":"input_required","inputRequests":{"a":{}}}`) }, connection.CodeError, "more input"},
		"putting off":     {func(x *exchange) { x.reply(`{"resultType":"input_required","requestState":"a"}`) }, connection.CodeError, "put the call off"},
		"our own key": {
			func(x *exchange) {
				http.Error(x, "bad key "+x.request.Header.Get("Authorization")[7:], http.StatusBadGateway)
			},
			connection.CodeUnavailable, "502: bad key [secret]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, peer := sqliteFixture(t), newScriptedServer(t, "read")
			wanted := Definition{Name: "peer", URL: peer.url, Credentials: Credentials{APIKey: "a-long-secret"}}
			if bad.code == connection.CodeTimeout {
				wanted.TimeoutSec = 3
			}
			w.add(wanted)
			peer.on("tools/call", bad.answer)
			w.wantFault(bad.code, bad.words)(w.call("peer", "read", ""))
			peer.on("tools/call", nil)
			w.wantText("read Bearer a-long-secret")(w.call("peer", "read", ""))
		})
	}
}

func TestAServerThatHangsHoldsUpNoOther(t *testing.T) {
	w, hung := sqliteFixture(t), newScriptedServer(t, "read")
	hung.on("initialize", (*exchange).hang)
	w.add(Definition{Name: "hung", URL: hung.url, TimeoutSec: MaxTimeoutSec})
	failed := make(chan error)
	go func() {
		_, err := w.call("hung", "read", "")
		failed <- err
	}()
	eventually(t, "it was asked", func() bool { return hung.count("initialize") == 1 })
	for i := range 4 {
		name := fmt.Sprint("good", i)
		w.addGranted(Definition{Name: name, URL: newScriptedServer(t, "read").url})
		w.wantText("read")(w.use(w.operator, trace.ChannelAPI, "mcp_"+name+"__read"))
	}
	w.wantText("connecting")(string(assert.Must(w.Get(w.ctx, w.operator, "hung")).Status), nil)

	assert.Must(w.Delete(w.ctx, w.operator, "hung", db.Precondition{}))
	w.wantFault(connection.CodeUnavailable, "removed")(nil, <-failed)
}

func TestAServerThatIsDownIsLeftAloneAndThenTriedAgain(t *testing.T) {
	w, peer := sqliteFixture(t), newScriptedServer(t, "read")
	w.addGranted(Definition{Name: "peer", URL: peer.url})
	peer.on("initialize", func(x *exchange) { http.Error(x, "starting", http.StatusServiceUnavailable) })
	peer.restart()
	const calls = 100
	for range calls {
		w.wantFault(tool.CodeNotSent, "503: starting")(w.use(w.operator, trace.ChannelAPI, "mcp_peer__read"))
	}
	if shown, attempts := assert.Must(w.Get(w.ctx, w.operator, "peer")), peer.count("initialize"); attempts > calls/10 || shown.Status != connection.Failed || shown.Error == "" {
		t.Errorf("%d attempts, %+v", attempts, shown)
	}
	peer.on("initialize", nil)
	eventually(t, "it recovered", func() bool {
		_, err := w.call("peer", "read", "")
		return err == nil
	})
}

func TestCallsShareOneConnectionUntilItIsIdle(t *testing.T) {
	w, peer := sqliteFixture(t), newScriptedServer(t, "read")
	w.add(Definition{Name: "peer", URL: peer.url, Credentials: Credentials{APIKey: "k"}})
	if n := peer.count("server/discover"); n != 0 {
		t.Fatal("adding a server connected to it")
	}
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			if _, err := w.call("peer", "read", ""); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if kept := w.pool.CloseIdle(time.Now()); len(kept) != 1 || peer.count("initialize") != 1 {
		t.Fatalf("%d sessions, kept for %v", peer.count("initialize"), kept)
	}
	w.pool.CloseIdle(time.Now().Add(connection.IdleTimeout + time.Second))
	eventually(t, "the session was ended, with its key", func() bool { return peer.open() == 0 })
}

func TestACallerWhoLeavesCancelsTheCall(t *testing.T) {
	w := sqliteFixture(t)
	w.add(Definition{Name: "local", Command: "npx"})
	ctx, leave := context.WithCancel(w.ctx)
	failed := make(chan error)
	go func() {
		_, err := w.Call(ctx, w.operator, "local", "hold", nil)
		failed <- err
	}()
	eventually(t, "the tool began", func() bool { return w.stdio.holding.Load() == 1 })
	if leave(); !errors.Is(<-failed, context.Canceled) {
		t.Error("the call was not cancelled")
	}
	eventually(t, "the tool was told", func() bool { return w.stdio.holding.Load() == 0 })
}

func TestAProcessThatCrashesIsStartedAgain(t *testing.T) {
	w := sqliteFixture(t)
	w.add(Definition{Name: "local", Command: "npx"})
	w.wantFault(connection.CodeUnavailable, "local stopped: exit status 3: out of cheese")(w.call("local", "crash", ""))
	w.wantText("{}")(w.call("local", "echo", ""))
}

func TestAStartThatOutlastsTheProbeConnects(t *testing.T) {
	t.Parallel()
	w := sqliteFixture(t)
	w.add(Definition{Name: "local", Command: "npx", Credentials: Credentials{Env: map[string]string{"START_AFTER": "6s"}}})
	w.wantText("{}")(w.call("local", "echo", ""))
	if n := w.stdio.started.Load(); n != 1 {
		t.Errorf("started %d times", n)
	}
}

func TestProcessesAreCapped(t *testing.T) {
	t.Parallel()
	w := sqliteFixture(t, func(o *Options) { o.MaxProcesses = 2 })
	w.stdio.hold = make(chan struct{})
	for _, name := range []string{"a", "b", "c"} {
		w.add(Definition{Name: name, Command: "npx"})
		w.wantText("{}")(w.call(name, "echo", ""))
	}
	if running, first := w.stdio.running.Load(), assert.Must(w.Get(w.ctx, w.operator, "a")); running != 2 || first.Status != connection.Idle {
		t.Fatalf("%d are running, and the longest idle is %s", running, first.Status)
	}
	var busy sync.WaitGroup
	for _, name := range []string{"b", "c"} {
		busy.Go(func() {
			if _, err := w.call(name, "hold", ""); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "both were busy", func() bool { return w.stdio.holding.Load() == 2 })
	w.wantFault(connection.CodeBusy, "GOCLAW_MCP_MAX_PROCESSES")(w.call("a", "echo", ""))
	close(w.stdio.hold)
	busy.Wait()
	w.wantText("{}")(w.call("a", "echo", ""))
}

func TestNothingIsLeftAfterManyServersComeAndGo(t *testing.T) {
	w := sqliteFixture(t)
	ways := []Definition{{Command: "npx"}}
	for _, way := range overHTTP {
		ways = append(ways, Definition{Transport: way.transport, URL: serve(t, way.handler(newSDKServer()))})
	}
	before := goleak.IgnoreCurrent()
	for i := range 200 {
		wanted := ways[i%len(ways)]
		wanted.Name = "peer"
		w.add(wanted)
		w.wantText("{}")(w.call("peer", "echo", ""))
		assert.Must(w.Delete(w.ctx, w.operator, "peer", db.Precondition{}))
	}
	var left error
	defer func() {
		if left != nil {
			t.Log(left)
		}
	}()
	eventually(t, "every goroutine ended", func() bool {
		w.options.Guard.CloseIdleConnections()
		left = goleak.Find(before)
		return left == nil
	})
	if running, kept := w.stdio.running.Load(), w.pool.CloseIdle(time.Now()); running != 0 || len(kept) != 0 {
		t.Errorf("%d processes, connections for %v", running, kept)
	}
}
