package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/web"
	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// The files fill the first batch exactly, so the deletion is ready while that is still being stored.
func TestSyncSendsNothingAfterAFailedImport(t *testing.T) {
	isolate(t)
	files := map[string]string{}
	for i := range batchDocuments {
		files[fmt.Sprint(i, ".md")] = "note"
	}
	dir := testenv.WriteFiles(t, t.TempDir(), files)
	for failing := range int32(2) {
		var imports atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch {
			case !strings.HasSuffix(r.URL.Path, "/import") || strings.HasPrefix(string(body), `{"sync_id"`):
				fmt.Fprint(w, `{"documents": [{"path": "renamed.md", "source": "wiki"}]}`)
			case imports.Add(1) > failing:
				web.Fail(w, fault.New(fault.KindConflict, "full", "memory is full"))
			default:
				fmt.Fprint(w, `{}`)
			}
		}))
		t.Cleanup(server.Close)
		dewee(t, 6, "memory", "sync", dir, "--source", "wiki", "--server", server.URL, "--token", "any").says("memory is full")
		assert.Equal(t, "imports", imports.Load(), failing+1)
	}
}
