package oauth

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestConsentIsAskedAgainIfTheAppsDocumentHasChanged(t *testing.T) {
	var port atomic.Int32
	port.Store(4711)
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"client_id": "https://%s/app.json", "client_name": "Published", "redirect_uris": ["http://localhost:%d/callback"]}`, r.Host, port.Load())
	}))
	t.Cleanup(site.Close)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	assert.NoError(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))
	in, person := start(t, harness.Env{"SSL_CERT_FILE": roots, "GOCLAW_MCP_ALLOWED_HOSTS": site.Listener.Addr().String()})

	// With no redirect_uri in the request, the document alone says where the code goes.
	flow := harness.App{Client: in.Client(), ID: site.URL + "/app.json", RedirectURIs: []string{""}}.Begin(nil)
	allow := func(page *harness.Response) *harness.Response {
		return person.SendForm(page.Form("/oauth/authorize").With("decision", "allow"))
	}
	shown := person.Visit(flow.Path).OK().Shows("localhost:4711")
	port.Store(4712)
	again := allow(shown).OK().Shows("nothing was allowed", "localhost:4712")
	assert.Equal(t, "the grants", count(t, in, "oauth_grants"), 0)
	assert.Equal(t, "where the code goes", allow(again).Redirected().Host, "localhost:4712")
}
