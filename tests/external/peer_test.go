package external

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const trackerPath = harness.ServersPath + "/tracker"

// tracker is an MCP server whose tools and health a test can change.
type tracker struct {
	url string

	mu      sync.Mutex
	tools   []string
	called  []string
	header  http.Header // of the last call
	instead func(w http.ResponseWriter, method, id string) (answered bool)
}

func startTracker(t *testing.T, tools ...string) *tracker {
	tr := &tracker{tools: tools}
	server := httptest.NewServer(tr)
	t.Cleanup(server.Close)
	tr.url = server.URL
	return tr
}

func (tr *tracker) lock() (unlock func()) {
	tr.mu.Lock()
	return tr.mu.Unlock
}

func (tr *tracker) offer(tools ...string) {
	defer tr.lock()()
	tr.tools = tools
}

func (tr *tracker) answerWith(instead func(w http.ResponseWriter, method, id string) (answered bool)) {
	defer tr.lock()()
	tr.instead = instead
}

// takeCalls returns the tools that have run since the previous takeCalls.
func (tr *tracker) takeCalls() string {
	defer tr.lock()()
	called := tr.called
	tr.called = nil
	return strings.Join(called, " ")
}

func (tr *tracker) lastHeader(name string) string {
	defer tr.lock()()
	return tr.header.Get(name)
}

func reply(w http.ResponseWriter, status int, id, member string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, id, member)
}

func (tr *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct{ Name string }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	defer tr.lock()()
	switch id := string(request.ID); {
	case tr.instead != nil && tr.instead(w, request.Method, id):
	case id == "":
		w.WriteHeader(http.StatusAccepted)
	case request.Method == "initialize":
		reply(w, http.StatusOK, id, `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"tracker","version":"1"}}`)
	case request.Method == "tools/list":
		var definitions []string
		for _, name := range tr.tools {
			definitions = append(definitions, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
		}
		reply(w, http.StatusOK, id, `"result":{"tools":[`+strings.Join(definitions, ",")+`]}`)
	case request.Method == "tools/call" && slices.Contains(tr.tools, request.Params.Name):
		tr.called, tr.header = append(tr.called, request.Params.Name), r.Header
		reply(w, http.StatusOK, id, `"result":{"content":[{"type":"text","text":"done"}]}`)
	default:
		reply(w, http.StatusOK, id, `"error":{"code":-32601,"message":"no such method"}`)
	}
}

// add saves the tracker as a server, with more fields.
func (tr *tracker) add(admin harness.Client, fields harness.Object) {
	fields["name"], fields["url"] = "tracker", tr.url
	admin.Post(harness.ServersPath, fields).OK()
}

// shownServer is a server as the API returns it.
type shownServer struct {
	URL, Status, Error string
	Enabled            bool
	Version            int
}

func getTracker(admin harness.Client) (shown shownServer) {
	admin.Get(trackerPath).OK().Decode(&shown)
	return shown
}
