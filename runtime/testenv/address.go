package testenv

import (
	"net"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// FreeAddress returns a loopback host:port on which nothing listens, so that a server can start and
// restart there. It keeps one connection to the port open until the test ends, which stops the
// system from giving the port to another listener.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	ln := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	client := assert.Must(net.Dial("tcp", ln.Addr().String()))
	tb.Cleanup(func() { client.Close() })
	accepted := assert.Must(ln.Accept())
	tb.Cleanup(func() { accepted.Close() })
	return ln.Addr().String()
}
