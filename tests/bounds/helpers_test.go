// Package bounds tests what one request, or one credential, can cost the server.
package bounds

import (
	"archive/zip"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// maxAllocated is the most bytes that one request may allocate. It includes garbage, so peak use is lower still.
const maxAllocated = 150_000_000

// name is the name given to one object of every kind, so that any route parameter set to it finds something.
const name = "sample"

// A site is a runtime with data behind every route and page.
type site struct {
	*harness.Instance

	admin harness.Client
}

func newSite(t *testing.T) site {
	t.Helper()
	outside := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(outside.Close)
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.RaisedLimits().With(harness.Env{
		"GOCLAW_MCP_ALLOWED_HOSTS": strings.TrimPrefix(outside.URL, "http://"),
	})})
	admin := in.Client().As(in.Operator().CreateKey("admin@example.test", "operator.admin").Secret)
	admin.CreateAgent(name)
	admin.PutDocument("default", harness.Document{Path: name, Content: "A note."})
	admin.Post("/v1/members", harness.Object{"user_id": name, "role": "viewer"}).OK()
	admin.Post("/v1/mcp/servers", harness.Object{"name": name, "transport": "streamable-http", "url": outside.URL}).OK()
	admin.Post("/v1/providers", harness.Object{"name": name, "type": "openai", "base_url": outside.URL}).OK()
	admin.With("Content-Type", "application/zip").Post("/v1/skills", zipOf(t, 1, skillFile)).OK()
	var types struct{ Example harness.Object }
	admin.Get("/v1/workflows/node-types").OK().Decode(&types)
	admin.Post("/v1/workflows", harness.Object{"slug": name, "definition": types.Example}).OK()
	admin.Post("/v1/workflows/"+name+"/publish", harness.Object{"version": 1}).OK()
	return site{in, admin}
}

var allocatedSoFar = regexp.MustCompile(`(?m)^go_memstats_alloc_bytes_total (\S+)$`)

func (s site) allocated(t *testing.T) float64 {
	t.Helper()
	total, err := strconv.ParseFloat(allocatedSoFar.FindStringSubmatch(s.Operator().For(t).Get("/metrics").OK().Body)[1], 64)
	assert.NoError(t, err)
	return total
}

// bound fails the test if a request allocates more than maxAllocated, or gets status 500.
func (s site) bound(t *testing.T, what string, send func() *harness.Response) *harness.Response {
	t.Helper()
	before := s.allocated(t)
	answer := send()
	if added := s.allocated(t) - before; added > maxAllocated {
		t.Errorf("%s: allocated %.0f MB, and answered %d %.200s", what, added/1e6, answer.Status, answer.Text())
	}
	if answer.Status == http.StatusInternalServerError {
		t.Errorf("%s: answered 500", what)
	}
	return answer
}

func skillFile(int) (path, content string) {
	return name + "/SKILL.md", "---\nname: " + name + "\ndescription: A skill.\n---\nDo it.\n"
}

func zipOf(t *testing.T, files int, file func(i int) (path, content string)) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for i := range files {
		path, content := file(i)
		header := &zip.FileHeader{Name: path}
		if content != "" {
			header.Method = zip.Deflate
		}
		w, err := archive.CreateHeader(header)
		assert.NoError(t, err)
		_, err = io.WriteString(w, content)
		assert.NoError(t, err)
	}
	assert.NoError(t, archive.Close())
	return packed.Bytes()
}

// fill repeats a unit as often as fits.
func fill(unit string, size int) string { return strings.Repeat(unit, max(size, 0)/len(unit)) }
