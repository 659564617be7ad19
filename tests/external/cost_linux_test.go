package external

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// costs checks that a request adds at most 150 MB to a new runtime's peak of resident memory.
func costs(t *testing.T, prepare func(admin harness.Client) (request func())) {
	t.Helper()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: allowLoopback})
	in.WantCheap(t, prepare(in.Operator().For(t)))
}

// costsAfterRestart is like costs, but restarts the runtime after prepare, so that the request cannot reuse
// memory that prepare freed. It measures loading the stored servers, and then the request.
func costsAfterRestart(t *testing.T, prepare func(admin harness.Client) (request func())) {
	t.Helper()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: allowLoopback})
	request := prepare(in.Operator().For(t))
	in.Restart(nil)
	in.WantCheap(t, func() { in.Operator().For(t).Get(harness.ServersPath).OK() })
	in.WantCheap(t, request)
}

// items is a JSON list of about this many bytes.
func items(item string, size int) string {
	return "[" + strings.Repeat(item+",", size/(len(item)+1)) + item + "]"
}

func uncompressed(servers string) string {
	var packed strings.Builder
	writer := tar.NewWriter(&packed)
	_ = writer.WriteHeader(&tar.Header{Name: "servers.jsonl", Size: int64(len(servers))}) // writing to memory does not fail
	_, _ = io.WriteString(writer, servers)
	writer.Close()
	return packed.String()
}

// nearlyAnExport is just within the limits of an export, and of a workspace's tools.
const nearlyAnExport = 31 << 20

func serverLine(name, member string) string {
	return fmt.Sprintf(`{"name":%q,"url":%q,%s}`+"\n", name, loopbackURL, member)
}

// filledWith returns two servers with tools of this size, whose text hardly compresses.
func filledWith(toolSize int) (servers string) {
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, toolSize/4*3)
	for name := range 2 {
		var tools []string
		for i := range nearlyAnExport / 2 / toolSize {
			_, _ = random.Read(noise) // it never fails
			tools = append(tools, fmt.Sprintf(`{"name":"t%d","description":"%s"}`, i, base64.StdEncoding.EncodeToString(noise)))
		}
		servers += serverLine(fmt.Sprint("s", name), `"tools":[`+strings.Join(tools, ",")+`]`)
	}
	return servers
}

var toolSizes = map[string]int{"many real tools": 16 << 10, "a few huge ones": 7 << 20}

func TestTheCostOfAnExport(t *testing.T) {
	for name, size := range toolSizes {
		t.Run(name, func(t *testing.T) {
			costsAfterRestart(t, func(admin harness.Client) func() {
				admin.Import(uncompressed(filledWith(size))).OK()
				return func() { admin.Get("/v1/mcp/export").OK() }
			})
		})
	}
}

func TestTheCostOfAnAgentsSearchForTools(t *testing.T) {
	for name, size := range toolSizes {
		t.Run(name, func(t *testing.T) {
			costsAfterRestart(t, func(admin harness.Client) func() {
				var searched atomic.Bool
				model := modeltest.Start(t, func(modeltest.Request) modeltest.Reply {
					if searched.Swap(true) {
						return modeltest.Say("There is none.")
					}
					return modeltest.Use("mcp_tool_search", `{"query":"absent"}`)
				})
				admin.Post("/v1/providers", harness.Object{"name": "local", "type": "openai", "base_url": model.BaseURL}).OK()
				admin.Do(http.MethodPut, "/v1/default-models", harness.Object{"models": []string{"local/m"}}).OK()
				admin.Import(uncompressed(filledWith(size))).OK()
				for _, server := range []string{"s0", "s1"} {
					admin.Post(harness.ServersPath+"/"+server+"/grants/agent", harness.Object{"agent_id": "default"}).OK()
				}
				return func() {
					assert.Contains(t, admin.Post("/v1/agents/default/turns", harness.Object{"message": "Find it."}).OK().Body, `"mcp_tool_search","status":"completed"`)
				}
			})
		})
	}
}

func TestTheCostOfListingGrants(t *testing.T) {
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: allowLoopback})
	admin, owner := in.Operator(), in.Owner()
	startTracker(t, "list_issues").add(admin, harness.Object{})
	grant := func(agent int, names int) *harness.Response {
		long := slices.Repeat([]string{strings.Repeat("'", 255) + "*"}, names)
		return admin.Post(trackerPath+"/grants/agent", harness.Object{"agent_id": fmt.Sprint("a", agent), "tool_allow": long})
	}
	const fit = 16
	for agent := range fit + 1 {
		admin.CreateAgent(fmt.Sprint("a", agent))
	}
	for agent := range fit {
		grant(agent, 1000).OK()
	}
	assert.Contains(t, grant(fit, 1000).Want(http.StatusConflict).Body, "more than 4 MiB")
	in.Restart(nil)
	in.WantCheap(t, func() { admin.Get(trackerPath + "/grants").OK() })
	in.Restart(nil)
	in.WantCheap(t, func() { owner.Get(owner.Base + "/servers/tracker/grants").OK() })
	grant(0, 1).OK()
	grant(fit, 1000).OK()
}

func TestTheCostOfAnImport(t *testing.T) {
	gzipped := func(servers string) string { return retar(map[string]string{"servers.jsonl": servers}) }
	for name, c := range map[string]struct {
		file   func() string
		status int
	}{
		"empty tools":     {func() string { return gzipped(serverLine("a", `"tools":`+items("0", nearlyAnExport))) }, http.StatusRequestEntityTooLarge},
		"empty arguments": {func() string { return uncompressed(serverLine("a", `"args":`+items(`""`, nearlyAnExport))) }, http.StatusRequestEntityTooLarge},
		"a long name":     {func() string { return uncompressed(serverLine(strings.Repeat("N", nearlyAnExport), `"args":[]`)) }, http.StatusBadRequest},
		"a client's file": {func() string { return `{"mcpServers":{},"x":` + items("0", 2<<20-100) + "}" }, http.StatusRequestEntityTooLarge},
		"many real tools": {func() string { return uncompressed(filledWith(toolSizes["many real tools"])) }, http.StatusOK},
		"a few huge ones": {func() string { return uncompressed(filledWith(toolSizes["a few huge ones"])) }, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			costs(t, func(admin harness.Client) func() {
				// With a connection open, the import also loads the tools that it has stored.
				startTracker(t, "list_issues").add(admin, harness.Object{})
				admin.Post(trackerPath+"/tools/list_issues/call", nil).OK()
				return func() { assert.Equal(t, "the status", admin.Import(c.file()).Status, c.status) }
			})
		})
	}
}

func TestTheCostOfWhatAServerSends(t *testing.T) {
	const nearlyAll = 15 << 20
	text := func() string {
		return `"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", nearlyAll) + `"}]}`
	}
	for name, c := range map[string]struct {
		method   string
		member   func() string
		asStream bool
		words    string
	}{
		"an error's data": {"tools/call", func() string { return `"error":{"code":1,"message":"no","data":` + items(`{"":0}`, nearlyAll) + "}" }, false, "names and values"},
		"as much as fits": {"tools/call", func() string { return `"error":{"code":1,"message":"no","data":` + items(`{"":0}`, 1100_000) + "}" }, true, "error 1: no"},
		"empty tools":     {"tools/list", func() string { return `"result":{"tools":` + items("0", 7<<20) + "}" }, true, "names and values"},
		"a long text":     {"tools/call", text, false, "xxx"},
		"a streamed text": {"tools/call", text, true, "xxx"},
	} {
		t.Run(name, func(t *testing.T) {
			costs(t, func(admin harness.Client) func() {
				tr := startTracker(t, "list_issues")
				tr.add(admin, harness.Object{})
				tr.answerWith(func(w http.ResponseWriter, method, id string) bool {
					switch {
					case method != c.method:
					case c.asStream:
						w.Header().Set("Content-Type", "text/event-stream")
						fmt.Fprintf(w, ": a \"comment\n\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,%s}\n\n", id, c.member())
					default:
						reply(w, http.StatusOK, id, c.member())
					}
					return method == c.method
				})
				return func() {
					if answer := admin.Post(trackerPath+"/tools/list_issues/call", nil); !strings.Contains(answer.Body, c.words) {
						t.Errorf("got %d %.300s", answer.Status, answer.Body)
					}
				}
			})
		})
	}
}
