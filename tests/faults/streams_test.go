package faults

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	openStreams = 5000
	slowReaders = 500
	bytesEach   = 100_000
)

var skillChanges = harness.Object{"notifications": harness.Object{"resourcesListChanged": true}}

func TestOpenStreamsAndSlowReadersCostLittleAndTroubleNobody(t *testing.T) {
	needDescriptors(t, 2*(openStreams+slowReaders)+500) // the gateway has two for each
	in := harness.Start(t, harness.Options{Env: harness.RaisedLimits().With(harness.Env{"GOCLAW_MCP_PUBLIC_MAX_STREAMS": "100"})})
	crowded, quiet := in.Operator(), in.Operator().In(in.Operator().CreateTenant("quiet").Slug)
	crowded.PutDocument("default", harness.Document{Path: "long.md", Content: strings.Repeat("A line among very many.\n", 5000)})
	quiet.PutDocument("default", harness.Document{Path: "a.md", Content: "Undisturbed."})
	sessions := make([]harness.MCP, openStreams/100)
	for i := range sessions {
		sessions[i] = in.Client().As(crowded.ReadKey().Secret).MCP(harness.Era2026)
	}
	neighbour := in.Client().As(quiet.ReadKey().Secret).MCP(harness.Era2026)
	both := bothProcesses(in)
	idle := residentBytes(t, both...)

	streams := make([]*slowConn, openStreams)
	for i := range streams {
		streams[i] = sendSlowly(t, sessions[i%len(sessions)].Request("subscriptions/listen", skillChanges), 1)
	}
	for _, stream := range streams {
		stream.await(t, "subscriptions/acknowledged")
	}
	addSkill(crowded, "first")
	for _, stream := range streams {
		stream.await(t, "resources/list_changed")
	}
	awaitResident(t, idle+openStreams*bytesEach, both...)
	t.Logf("a stream takes %d KB", (residentBytes(t, both...)-idle)/openStreams/1000)

	// Each reader requests more than its connection can buffer, and stops reading.
	readers := make([]*slowConn, slowReaders)
	for i := range readers {
		get := harness.Object{"name": "memory_get", "arguments": harness.Object{"path": "long.md"}}
		readers[i] = sendSlowly(t, sessions[i%len(sessions)].Request("tools/call", get), 4)
	}
	for _, reader := range readers {
		reader.await(t, "A line among very many.")
	}

	heard := neighbour.Open("subscriptions/listen", skillChanges)
	heard.Message()
	addSkill(crowded, "second")
	addSkill(quiet, "own")
	if message := heard.Message(); message.Method != "notifications/resources/list_changed" {
		t.Errorf("the other tenant heard %+v", message)
	}
	for range 100 {
		if hits := neighbour.Call("memory_search", harness.Object{"query": "undisturbed"}).Hits(); len(hits) != 1 {
			t.Fatalf("the other tenant found %+v", hits)
		}
	}
	awaitResident(t, idle+(openStreams+slowReaders)*bytesEach, both...)
	t.Logf("with the slow readers, each connection takes %d KB", (residentBytes(t, both...)-idle)/(openStreams+slowReaders)/1000)

	// Check that no stream was dropped to save memory.
	for _, stream := range streams {
		stream.await(t, "resources/list_changed")
	}
}

func needDescriptors(t *testing.T, count uint64) {
	t.Helper()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if limit.Max < count {
		testenv.Missing(t, "many open files", "raise `ulimit -Hn` to "+strconv.FormatUint(count, 10))
	}
}

func addSkill(operator harness.Client, name string) {
	file := harness.Object{"path": "SKILL.md", "content": fmt.Sprintf("---\nname: %s\ndescription: A skill.\n---\nSteps.\n", name)}
	operator.Do(http.MethodPatch, "/v1/skills/"+name, harness.Object{"files": []harness.Object{file}}).OK()
}

// slowConn is read only while the test waits for something on it.
type slowConn struct {
	net.Conn

	body *bufio.Reader
}

// narrowLink dials with socket buffers as small as on a poor network. With loopback's defaults, the
// kernel would buffer megabytes that the server should have to hold.
var narrowLink = net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(fd uintptr) {
		err = cmp.Or(
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096),
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 512))
	})
	return cmp.Or(controlErr, err)
}}

// sendSlowly sends a request the given number of times on a new connection, without waiting for a response.
func sendSlowly(t *testing.T, request *http.Request, times int) *slowConn {
	t.Helper()
	conn, err := narrowLink.DialContext(t.Context(), "tcp", request.URL.Host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	var wire bytes.Buffer
	if err := request.Write(&wire); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write(bytes.Repeat(wire.Bytes(), times)); err != nil {
		t.Fatal(err)
	}
	return &slowConn{Conn: conn}
}

// await reads the first response up to the next occurrence of text.
func (c *slowConn) await(t *testing.T, text string) {
	t.Helper()
	if err := c.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if c.body == nil {
		response, err := http.ReadResponse(bufio.NewReader(c), nil) //nolint:bodyclose // closing would read it to its end
		if err != nil {
			t.Fatal(err)
		}
		c.body = bufio.NewReader(response.Body)
	}
	for read := []byte(nil); !bytes.HasSuffix(read, []byte(text)); {
		next, err := c.body.ReadByte()
		if err != nil {
			t.Fatalf("%v before %q, in %.500s", err, text, read)
		}
		read = append(read, next)
	}
}
