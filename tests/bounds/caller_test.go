package bounds

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// halfClosed sends a request and closes the sending side. The status is 0 if the server only hangs up.
func halfClosed(t *testing.T, c harness.Client, method, path string, body any) (status int, answer string) {
	t.Helper()
	conn := c.Dial().(*net.TCPConn)
	assert.NoError(t, c.Request(method, path, body).Write(conn))
	assert.NoError(t, conn.CloseWrite())
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, ""
	}
	assert.NoError(t, err)
	defer response.Body.Close()
	whole, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return response.StatusCode, string(whole)
}

func TestACallerWhoHalfClosesGetsTheTrueAnswerOrNone(t *testing.T) {
	in := harness.Start(t, harness.Options{TestTools: true})
	in.Operator().PutDocument("default", harness.Document{Path: name, Content: "A zebra."})
	key := in.Operator().ReadKey().Secret
	for _, origin := range []string{in.URL, in.Runtimes[0].URL} {
		// Retry, since on a stalled machine even this call can outlast the runtime's halfCloseGrace.
		harness.Eventually(t, "a quick call is answered", func() bool {
			status, answer := halfClosed(t, in.Operator().At(origin), http.MethodPost, "/v1/agents/default/memory/search", harness.Object{"query": "zebra"})
			if status != 0 && !strings.Contains(answer, "A zebra.") {
				t.Fatalf("%s answered %d %s", origin, status, answer)
			}
			return status != 0
		})

		const slow = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"test_wait"}}`
		if status, answer := halfClosed(t, in.Client().As(key).At(origin), http.MethodPost, "/mcp/server", slow); status != 0 {
			t.Errorf("%s answered a cancelled call with %d %s", origin, status, answer)
		}
	}
}

func TestLeavingDuringALargeReplyLogsNothing(t *testing.T) {
	in := harness.Start(t, harness.Options{Layout: harness.Serve})
	operator := in.Operator().With("X-Forwarded-For", "192.0.2.1")
	operator.PutDocument("default", harness.Document{Path: name, Content: fill("\x01", 4<<20)}) // 24 MiB of JSON, more than the sockets hold
	conn := operator.Dial()
	assert.NoError(t, operator.Request(http.MethodGet, harness.DocumentPath("default", name), nil).Write(conn))
	_, err := conn.Read(make([]byte, 1))
	assert.NoError(t, err)
	conn.Close()

	in.Stop() // Stop waits for the request to end
	if logs := in.Logs(); strings.Contains(logs, "superfluous") || strings.Contains(logs, "panic") {
		t.Errorf("the log has %s", logs)
	}
}
