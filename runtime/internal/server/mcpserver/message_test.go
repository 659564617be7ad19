package mcpserver

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// Whatever the request's body, the error response is valid JSON.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{}}}`), "")
	f.Add([]byte(`{"jsonrpc":"2.0","id":"\u00e9","method":"ping","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`), "2026-07-28")
	f.Add([]byte(`{"id":{"a":1},"method":7}`), "\xff")
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"ping"}`), "\xff")
	f.Add([]byte(`{"id":"unfinished`), "")
	f.Add([]byte(` [{}]`), "")
	f.Fuzz(func(t *testing.T, body []byte, version string) {
		var parsed message
		failure := parsed.parse(body)
		if failure == nil {
			_, failure = parsed.checkVersion(http.Header{"Mcp-Protocol-Version": {version}})
		}
		if failure == nil {
			if !jsontext.Value(body).IsValid() {
				t.Errorf("accepted %q", body)
			}
			return
		}
		recorder := httptest.NewRecorder()
		response := responseWriter{w: recorder, id: parsed.ID}
		response.sendError(http.StatusBadRequest, failure)
		if !jsontext.Value(recorder.Body.Bytes()).IsValid() {
			t.Errorf("answered %q with %q", body, recorder.Body)
		}
	})
}
