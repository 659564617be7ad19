//go:build !race

package external

import (
	"archive/tar"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// costs checks that a request adds at most 150 MB to a new runtime's peak of resident memory.
func costs(t *testing.T, prepare func(admin harness.Client) (request func())) {
	t.Helper()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: allowLoopback})
	peak := func() (kilobytes int) {
		_, rest, _ := strings.Cut(string(assert.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", in.Runtimes[0].PID())))), "VmHWM:")
		assert.Must(fmt.Sscan(rest, &kilobytes))
		return kilobytes
	}
	request := prepare(in.Operator().For(t))
	before := peak()
	request()
	added := (peak() - before) << 10 / 1e6
	if t.Logf("it added %d MB", added); added > 150 {
		t.Error("that is more than 150 MB")
	}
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

func TestTheCostOfAnImport(t *testing.T) {
	const nearlyAll = 31 << 20
	server := func(name, member string) string {
		return fmt.Sprintf(`{"name":%q,"url":%q,%s}`+"\n", name, loopbackURL, member)
	}
	filledWith := func(toolSize int) (servers string) {
		for name := range 2 {
			var tools []string
			for i := range nearlyAll / 2 / toolSize {
				tools = append(tools, fmt.Sprintf(`{"name":"t%d","description":"%s"}`, i, strings.Repeat("x", toolSize)))
			}
			servers += server(fmt.Sprint("s", name), `"tools":[`+strings.Join(tools, ",")+`]`)
		}
		return servers
	}
	gzipped := func(servers string) string { return retar(map[string]string{"servers.jsonl": servers}) }
	for name, c := range map[string]struct {
		file   func() string
		status int
	}{
		"empty tools":     {func() string { return gzipped(server("a", `"tools":`+items("0", nearlyAll))) }, http.StatusRequestEntityTooLarge},
		"empty arguments": {func() string { return uncompressed(server("a", `"args":`+items(`""`, nearlyAll))) }, http.StatusRequestEntityTooLarge},
		"a long name":     {func() string { return uncompressed(server(strings.Repeat("N", nearlyAll), `"args":[]`)) }, http.StatusBadRequest},
		"a client's file": {func() string { return `{"mcpServers":{},"x":` + items("0", 2<<20-100) + "}" }, http.StatusRequestEntityTooLarge},
		"many real tools": {func() string { return uncompressed(filledWith(16 << 10)) }, http.StatusOK},
		"a few huge ones": {func() string { return uncompressed(filledWith(7 << 20)) }, http.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			costs(t, func(admin harness.Client) func() {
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
