package mcpclient

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestSecretsAreRecognisedInURLsAndArguments(t *testing.T) {
	// «» marks a secret. Each case is a URL, which may be empty, followed by the arguments. | separates them.
	for _, marked := range []string{
		"https://mcp.example.com/mcp?exampleApiKey=«hush»&tools=search,fetch&access_token=«a/b+c=»",
		"https://mcp.example.com/s/«ZjM0NTY3ODkwYWJjZGVm9x»/mcp?id=«0b0e4a52-7c1d-4f0e-9a53-2f6f1f6f7a10»",
		"https://abcdef0123456789abcd.example.com:8443/@team/v1/mcp?read_only=true",
		"https://api-key:8080/@team",
		"|-y|@example/server-postgres@1.2.3|postgresql://app:«p@ss/w#rd»@db.example.com:5432/app?sslmode=require",
		"|redis://:«1234»@cache|git+https://«ghp_0123456789abcdefABCD»@example.com/a.git|postgres://app@db/app",
		"|--api-key|«hush»|--token=«two words&more»|API_SECRET=«hush»|--pat|«-hush»|«sk-0123456789abcdef0123»",
		"|mcp-remote|--header|Authorization: «Bearer hush»|--header=X-Api-Key: «hush»|--header=Authorization: «Bearer hush»",
		`|--config|{"region":"eu","apiKey":"«hush»"}|Server=db;Password=«hush»;Database=app`,
		"|--ssl-key|/etc/key.pem|--key=/etc/key.pem|--max-tokens|100|--compat|on|--no-token|--root=/srv/0123456789abcdef0123|/tmp/0123456789abcdef0123",
	} {
		var typed, want string
		for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
			typed, want = typed+part, want+[]string{part, "[secret]"}[i%2]
		}
		for _, given := range []string{typed, want} {
			words := strings.Split(given, "|")
			url, args, _ := maskLocation(words[0], words[1:])
			if got := strings.Join(append([]string{url}, args...), "|"); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	}
}

func TestASecretInAURLIsKeptLikeAnyOther(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer := newScriptedServer(t, "read")
		peer.on("tools/call", func(x *exchange) { x.replyText(x.request.URL.RawQuery) })
		w.addGranted(Definition{Name: "peer", URL: peer.url + "?token=hunter2-hunter2", Credentials: Credentials{APIKey: "server"}})
		shown := assert.Must(w.Get(w.ctx, w.operator, "peer"))

		// An edit form sends back the masked URL that it was shown.
		assert.Must(w.Update(w.ctx, w.operator, "peer", Change{URL: &shown.URL, TimeoutSec: new(30)}))
		w.wantFault("invalid_input", "[secret]")(w.Update(w.ctx, w.operator, "peer", Change{URL: new(shown.URL + "&more")}))
		w.wantText("token=hunter2-hunter2")(w.replica().call("peer", "read", ""))

		var stored []string
		w.check(w.db.SelectContext(w.ctx, &stored, `SELECT url || sealed_place FROM mcp_servers`))
		exported := assert.Must(w.Export(w.ctx, w.operator, false))
		if all := string(assert.Must(json.Marshal([]any{shown, stored, exported, assert.Must(w.List(w.ctx, w.operator, db.Page{}))}))); strings.Contains(all, "hunter2") {
			t.Error(all)
		}

		peer.on("tools/call", func(x *exchange) {
			x.reply(`{"isError":true,"content":[{"type":"text","text":"bad ` + x.request.URL.RawQuery + `"}]}`)
		})
		w.wantFault(tool.CodeToolError, "bad token=[secret]")(w.use(w.operator, trace.ChannelAPI, "mcp_peer__read"))
		peer.on("tools/call", func(x *exchange) { http.Redirect(x, x.request, "/hunter2-hunter2/", http.StatusFound) })
		w.wantFault("redirect_refused", "/[secret]/")(w.use(w.operator, trace.ChannelAPI, "mcp_peer__read"))

		assert.Must(w.Delete(w.ctx, w.operator, "peer", db.Precondition{}))
		assert.Must(w.Import(w.ctx, w.operator, exported, false))
		w.wantFault("conflict", "enter it again")(w.use(w.operator, trace.ChannelAPI, "mcp_peer__read"))
		peer.on("tools/call", nil)
		assert.Must(w.Update(w.ctx, w.operator, "peer", Change{URL: new(peer.url + "?token=again")}))
		w.wantText("read")(w.use(w.operator, trace.ChannelAPI, "mcp_peer__read"))
	})
}
