package stdio

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/goleak"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve runs a shell script as a server, in which `reply JSON` answers request 1.
func serve(t *testing.T, process mcpclient.Process, script string) connection.StdioTransport {
	t.Helper()
	process.Command = "sh"
	process.Args = []string{"-c", `reply() { printf '{"jsonrpc":"2.0","id":1,"result":%s}\r\n' "$1"; }; ` + script}
	server, err := Runner{Sandbox: &sandbox.Sandbox{Homes: t.TempDir(), Off: true}}.Open(process)
	if err == nil {
		err = server.Start(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

func ask(ctx context.Context, server connection.StdioTransport, params string) (string, error) {
	response, err := server.SendRequest(ctx, transport.JSONRPCRequest{JSONRPC: "2.0", ID: mcp.NewRequestId(int64(1)), Method: "m", Params: params})
	switch {
	case err != nil:
		return "", err
	case response.Error != nil:
		return "", errors.New(response.Error.Message)
	}
	return string(response.Result), nil
}

func TestUnrulyServers(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"a banner, then last words": {`echo Listening; echo '[1]'; read a; printf '\357\273\277'; reply 42`, "42"},
		"an answer sent twice":      {`read a; reply 42; reply 43; read a`, "42"},
		"a ping":                    {`read a; echo '{"id":"p","method":"ping"}'; read a; reply "$a"`, `{"jsonrpc":"2.0","id":"p","result":{}}`},
		"requests it never reads":   {`read a; yes '{"id":7,"method":"roots/list"}' | head -n 5000; reply 42; sleep 600`, "42"},
		"an error of another shape": {`read a; echo '{"id":1,"error":["no such city"]}'`, `["no such city"]`},
		"a crash":                   {`read a; echo 'no module' >&2; exit 3`, "the process exited with status 3, after writing: no module"},
		"an endless line":           {`exec cat /dev/zero`, "the process sent a line of more than 16 MiB"},
		"closed output":             {`exec sleep 600 >&-`, "the process ended on signal 15 (terminated)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := ask(t.Context(), serve(t, mcpclient.Process{}, c.script), "")
			if err != nil {
				got = err.Error()
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAServerThatDoesNotReadHoldsNoCaller(t *testing.T) {
	server := serve(t, mcpclient.Process{}, `sleep 600`)
	for range 2 { // the first request blocks on the full pipe, and the second waits behind it
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := ask(ctx, server, strings.Repeat("x", 1<<20))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	}
}

func TestRefusedKeysAreDroppedAtSpawn(t *testing.T) {
	env := map[string]string{"NODE_OPTIONS": "a", "git_dir": "b", "TOKEN": "c"}
	for trusted, want := range map[bool]string{false: `"c"`, true: `"abc"`} {
		server := serve(t, mcpclient.Process{Env: env, Trusted: trusted}, `read a; reply "\"$NODE_OPTIONS$git_dir$TOKEN\""`)
		if got, err := ask(t.Context(), server, ""); got != want {
			t.Errorf("from the config file: %v; got %s, %v", trusted, got, err)
		}
	}
}
