package mcpclient

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestAWorkspacesToolsHaveALimitTogether(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer := newScriptedServer(t, "read")
		w.add(Definition{Name: "peer", URL: peer.url})
		large := jsontext.Value(definitionOf("large", strings.Repeat("a", maxWorkspacePinnedBytes/4-1000)))
		var bundles []Bundle
		for i := range 5 {
			bundles = append(bundles, Bundle{Definition: Definition{Name: fmt.Sprint("s", i), URL: peer.url}, Pins: Pins{Listed: []jsontext.Value{large}}})
		}
		w.wantFault(connection.CodeError, "more than 32 MiB")(w.Import(w.ctx, w.operator, bundles, false))
		assert.Equal(t, "imported", assert.Must(w.Import(w.ctx, w.operator, bundles[:4], false)).ServersImported, 4)
		w.wantText("read")(w.call("peer", "read", ""))

		peer.offer(definitionOf("read", strings.Repeat("a", 10_000)))
		assert.Contains(t, w.peersTools().Error, "more than 32 MiB")
		peer.offer(definitionOf("read", "Short."))
		assert.Equal(t, "once it is small again", w.peersTools().Error, "")
	})
}
