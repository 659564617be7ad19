// Package outside tests an instance as its operator meets it: `dewee check`, HTTPS, starting with
// bad settings, stopping, and the examples in the docs.
package outside

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func hostPort(origin string) string { return strings.TrimPrefix(origin, "http://") }

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// A secureGateway serves a name on loopback, with a certificate from Caddy's own CA.
type secureGateway struct {
	address  string // the address that it listens on
	rootFile string
	roots    *x509.CertPool
}

// startSecureGateway returns once the gateway has its certificate.
func startSecureGateway(t *testing.T, domain, address string, runtime *harness.Process) secureGateway {
	t.Helper()
	data := harness.TempDir(t)
	g := secureGateway{address: address, rootFile: filepath.Join(data, "pki/authorities/local/root.crt"), roots: x509.NewCertPool()}
	process := harness.NewProcess(t, harness.Command{Path: harness.Gateway.Path(t), Env: harness.Env{
		"DEWEE_GATEWAY_DOMAIN":     domain,
		"DEWEE_GATEWAY_TLS":        "internal",
		"DEWEE_GATEWAY_DATA_DIR":   data,
		"DEWEE_GATEWAY_LISTEN":     address,
		"DEWEE_GATEWAY_HTTPS_PORT": portOf(address),
		"DEWEE_GATEWAY_HTTP_PORT":  portOf(testenv.FreeAddress(t)),
		"DEWEE_GATEWAY_UPSTREAM":   hostPort(runtime.URL),
	}}, "")
	process.Launch()
	harness.Eventually(t, "the gateway has a certificate", func() bool {
		if !process.Running() {
			t.Fatal("the gateway ended")
		}
		root, _ := os.ReadFile(g.rootFile)
		if !g.roots.AppendCertsFromPEM(root) {
			return false
		}
		conn, err := tls.Dial("tcp", address, &tls.Config{ServerName: domain, RootCAs: g.roots})
		return err == nil && conn.Close() == nil
	})
	return g
}

// transportFunc is an http.RoundTripper.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
