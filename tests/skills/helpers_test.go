// Package skills tests skills from outside: the built programs, through the gateway.
package skills

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

// files maps paths to contents.
type files map[string]string

// with adds a skill that has only its main file.
func (f files) with(name, description string) files {
	f[name+"/SKILL.md"] = "---\nname: " + name + "\ndescription: " + description + "\n---\n"
	return f
}

func (f files) zip(t *testing.T) []byte {
	t.Helper()
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, content := range f {
		entry, err := writer.Create(name)
		assert.NoError(t, err)
		_, err = entry.Write([]byte(content))
		assert.NoError(t, err)
	}
	assert.NoError(t, writer.Close())
	return archive.Bytes()
}

func (f files) write(t *testing.T) string {
	t.Helper()
	return testenv.WriteFiles(t, t.TempDir(), f)
}

func upload(t *testing.T, c harness.Client, content files) *harness.Response {
	t.Helper()
	return c.With("Content-Type", "application/zip").Post("/v1/skills", content.zip(t))
}

func mcpAs(c harness.Client, key harness.Key) harness.MCP {
	return c.As(key.Secret).MCP(harness.Era2026)
}

func read(session harness.MCP, uri string) *harness.Response {
	return session.Do("resources/read", object{"uri": uri})
}

// find returns the names that skill_search finds, best first.
func find(session harness.MCP, query string) string {
	var found struct{ Results []struct{ Name string } }
	session.Call("skill_search", object{"query": query}).Structured(&found)
	var names []string
	for _, result := range found.Results {
		names = append(names, result.Name)
	}
	return strings.Join(names, " ")
}
