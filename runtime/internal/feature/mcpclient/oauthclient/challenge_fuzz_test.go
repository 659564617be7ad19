package oauthclient

import (
	"net/http"
	"slices"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

func FuzzChallenge(f *testing.F) {
	f.Add(`Bearer resource_metadata="https://example.com/.well-known/x", scope="a b a"`)
	f.Add(`Basic realm="a, b", BEARER error=insufficient_scope, scope="files:write \"x\""`)
	f.Add(`Bearer scope="never closed\`)
	f.Add(`Bearer abc==,,=`)
	f.Fuzz(func(t *testing.T, header string) {
		c := parseChallenge(&http.Response{Header: http.Header{"Www-Authenticate": {header}}})
		if len(c.metadataURL) > maxFieldLength || text.Check("", c.metadataURL) != nil || len(c.scopes) > maxScopes || slices.ContainsFunc(c.scopes, isInvalidScope) {
			t.Fatalf("%+v cannot be stored", c)
		}
		if once := (challengeSummary{}).merge(c, nil); once.merge(c, nil) != once {
			t.Fatalf("%+v is news each time that it is met", c)
		}
	})
}
