package rules

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func searchBody(arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memory_search","arguments":` + arguments + `}}`
}

func TestAMalformedMessageGetsAnErrorThatNamesTheCause(t *testing.T) {
	t.Parallel()
	reader := product.workspace(t).reader()
	for name, test := range map[string]struct {
		body   string
		code   int
		naming string
	}{
		"an empty body":       {"", parseError, "JSON"},
		"a cut-off message":   {`{"jsonrpc":"2.0","id":1,`, parseError, "JSON"},
		"two messages":        {ping(50) + ping(50), parseError, "JSON"},
		"invalid UTF-8":       {searchBody("{\"query\":\"\xff\"}"), parseError, "UTF-8"},
		"half a surrogate":    {searchBody(`{"query":"\ud800"}`), parseError, "surrogate"},
		"bottomless nesting":  {searchBody(`{"query":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`), invalidRequest, "deep"},
		"a NUL in a query":    {searchBody(`{"query":"a\u0000b"}`), invalidParams, "NUL"},
		"a batch":             {"[" + ping(50) + "]", invalidRequest, "batch"},
		"an empty batch":      {" []", invalidRequest, "batch"},
		"a bare string":       {`"ping"`, invalidRequest, "object"},
		"another JSON-RPC":    {`{"jsonrpc":"1.0","id":1,"method":"ping"}`, invalidRequest, "jsonrpc"},
		"no method":           {`{"jsonrpc":"2.0","id":1}`, invalidRequest, "method"},
		"a null id":           {`{"jsonrpc":"2.0","id":null,"method":"ping"}`, invalidRequest, "id"},
		"an object for an id": {`{"jsonrpc":"2.0","id":{},"method":"ping"}`, invalidRequest, "id"},
		"a number for a name": {`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":7}}`, invalidParams, "name"},
	} {
		t.Run(name, func(t *testing.T) {
			r := send(reader.For(t), test.body).Want(http.StatusBadRequest)
			wantRPCError(t, r, test.code)
			assert.ContainsFold(t, r.Message().Error.Message, test.naming)
		})
	}
	assert.ContainsFold(t, send(reader, searchBody(`{"query":"\u0000"}`)).Body, `"id":1`)
	wantRefusal(t, send(reader.With("Content-Type", "text/plain"), ping(50)), http.StatusUnsupportedMediaType)
	send(reader.With("Content-Type", "application/json; charset=utf-8"), ping(50)).Want(http.StatusOK)
}

func TestAWrongArgumentIsAToolErrorThatNamesIt(t *testing.T) {
	t.Parallel()
	w := product.workspace(t)
	reader := w.reader()
	tests := map[string]struct{ arguments, naming string }{
		"no query":              {`{}`, "query"},
		"a null query":          {`{"query":null}`, "query"},
		"a number for a query":  {`{"query":7}`, "query"},
		"a query past its cap":  {`{"query":"` + strings.Repeat("word ", 20_000) + `"}`, "query"},
		"a word for a number":   {`{"query":"a","maxResults":"many"}`, "maxResults"},
		"a fraction of results": {`{"query":"a","maxResults":1.5}`, "maxResults"},
		"too many results":      {`{"query":"a","maxResults":51}`, "50"},
		"a score above one":     {`{"query":"a","minScore":2}`, "minScore"},
		"a misspelled argument": {`{"query":"a","max_result":3}`, "max_result"},
		"a list of arguments":   {`["a"]`, "object"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { wantToolError(t, send(reader.For(t), searchBody(test.arguments)), test.naming) })
	}
	w.traces(t, "status=error", len(tests))
}

// Admission reads and trace writes are shared between callers, and PostgreSQL
// refuses a whole statement for one byte that is not text.
func TestBytesThatAreNotTextFailOnlyTheirOwnRequest(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Postgres: true, Env: harness.RaisedLimits()})
	w, bystander := newWorkspace(t, in), newWorkspace(t, in)
	reader, revoked := w.reader(), w.operator.ReadKey()
	w.operator.Revoke(revoked)

	calls, others := 0, bystander.reader()
	done := make(chan struct{})
	var calling sync.WaitGroup
	calling.Go(func() {
		t.Run("a bystander's calls succeed meanwhile", func(t *testing.T) {
			for ; calls < 500; calls++ {
				select {
				case <-done:
					return
				default:
					search(others.For(t), "anything").Hits()
				}
			}
		})
	})
	stop := sync.OnceFunc(func() { close(done); calling.Wait() })
	defer stop()

	for _, odd := range []struct{ name, raw, escaped, inJSON string }{{"NUL", "\x00", "%00", `\u0000`}, {"UTF-8", "\xff", "%FF", "\xff"}} {
		for _, header := range []string{"X-Dewee-Agent", "User-Agent", "X-Forwarded-Note", "Mcp-Name"} {
			reader.Raw(http.MethodPost, endpoint, "Content-Type: application/json", header+": a"+odd.raw).Want(http.StatusBadRequest)
		}
		for _, r := range []*harness.Response{
			mcpAt(reader, endpoint+"?agent=a"+odd.escaped).Do("tools/list", nil),
			w.operator.Get("/v1/traces?channel=" + odd.escaped),
			w.operator.Post("/v1/agents", `{"key":"odd","name":"a`+odd.inJSON+`"}`),
			w.operator.Post("/v1/members", `{"user_id":"a`+odd.inJSON+`"}`),
			w.operator.Post("/v1/api-keys", `{"name":"a`+odd.inJSON+`","scopes":["operator.read"]}`),
			w.operator.Do(http.MethodPut, harness.DocumentPath("default", "odd.md"), `{"content":"a`+odd.inJSON+`"}`),
		} {
			wantRefusal(t, r, http.StatusBadRequest)
			assert.ContainsFold(t, r.Body, odd.name)
		}
	}
	w.anonymous.Raw(http.MethodPost, endpoint, "Authorization: Bearer goclaw_\xff").Want(http.StatusUnauthorized)
	if r := w.operator.In("").Raw(http.MethodGet, "/v1/agents", "X-GoClaw-Tenant-Id: \xff"); r.Status/100 != 4 {
		t.Errorf("a workspace named in invalid UTF-8 got %d %s", r.Status, r.Body)
	}
	// Each of these requests would put invalid bytes in a trace.
	w.as(revoked).Raw(http.MethodPost, endpoint, "User-Agent: \xff", "X-Dewee-Agent: \xff").Want(http.StatusUnauthorized)
	reader.MCP(harness.Era2025).Call("tool\x00", nil).Message()
	mcp(reader).Do("tools/call", object{
		"name": "memory_get", "arguments": object{"path": "a\x00"},
		"_meta": object{"io.modelcontextprotocol/clientInfo": object{"name": "client\x00", "version": "1"}},
	}).Message()

	stop()
	bystander.traces(t, "status=completed", calls)
	assert.ContainsFold(t, w.operator.Get("/v1/traces").Body, "credential_revoked")
}

// beginUpload sends the head of a chunked request.
func beginUpload(t *testing.T, c harness.Client, path, token string) net.Conn {
	t.Helper()
	conn := c.Dial()
	const head = "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n" +
		"Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n"
	if _, err := fmt.Fprintf(conn, head, path, token); err != nil {
		t.Fatal(err)
	}
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestAnEndlessBodyIsRefusedWhileItIsStillComing(t *testing.T) {
	t.Parallel()
	w := product.workspace(t)
	key := w.operator.CreateKey(alice, toolsRead, operatorAdmin)
	for name, test := range map[string]struct {
		path, token string
		status      int
	}{
		"at the endpoint":  {endpoint, key.Secret, http.StatusRequestEntityTooLarge},
		"at the API":       {"/v1/agents", key.Secret, http.StatusRequestEntityTooLarge},
		"with a bad token": {endpoint, unknownKey(), http.StatusUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			conn := beginUpload(t, w.anonymous.For(t), test.path, test.token)
			go func() {
				chunk := "8000\r\n" + strings.Repeat(" ", 0x8000) + "\r\n"
				for range 256 { // far past the cap, and never the last chunk
					if _, err := io.WriteString(conn, chunk); err != nil {
						return
					}
				}
			}()
			assert.DeepEqual(t, "status", statusOn(t, conn), test.status)
		})
	}
}

func TestAStalledBodyTimesOutAndHoldsNoSlot(t *testing.T) {
	t.Parallel()
	w := withTestTools.workspace(t)
	key := w.operator.ReadKey()
	var stalled []net.Conn
	for range 5 {
		stalled = append(stalled, beginUpload(t, w.anonymous, endpoint, key.Secret))
	}
	search(w.as(key), "anything").Hits()
	for _, conn := range stalled {
		assert.DeepEqual(t, "status", statusOn(t, conn), http.StatusRequestTimeout)
	}
}
