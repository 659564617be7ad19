// Package rollback takes PostgreSQL back to an earlier point under running runtimes.
package rollback

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

func postgresTool(t *testing.T, name string, args ...string) harness.Command {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		testenv.Missing(t, name, "install PostgreSQL's client programs")
	}
	return harness.Command{Path: path, Args: args, Env: harness.Env{"PATH": "/usr/bin:/bin"}}
}

// dump returns a function that restores the database to its current state, without closing any connection.
func dump(t *testing.T, in *harness.Instance) (restore func()) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "dump")
	postgresTool(t, "pg_dump", "--format=custom", "--file", file, in.DSN).MustRun(t)
	return func() {
		// Retry, since pg_restore may lose a deadlock against a runtime's background work.
		harness.Eventually(t, "the dump is restored", func() bool {
			return postgresTool(t, "pg_restore", "--clean", "--single-transaction", "--dbname", in.DSN, file).Run(t).ExitCode == 0
		})
	}
}

// write puts a word in a document, a skill and a server's URL, all of one name.
func write(c harness.Client, name, word string) {
	c.PutDocument("default", harness.Document{Path: name, Content: "topic " + word})
	skill := object{"path": "SKILL.md", "content": "---\nname: " + name + "\ndescription: topic " + word + "\n---\n"}
	c.Do(http.MethodPatch, "/v1/skills/"+name, object{"files": []object{skill}}).OK()
	server := object{"name": name, "url": "https://" + word + ".example.test/mcp", "enabled": false}
	if c.Get("/v1/mcp/servers/"+name).Status == http.StatusNotFound {
		c.Post("/v1/mcp/servers", server).OK()
	} else {
		c.Do(http.MethodPatch, "/v1/mcp/servers/"+name, server).OK()
	}
}

func TestOnlyWhatTheDatabaseHoldsIsServed(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true, Env: harness.RaisedLimits()})
	reader, writer := in.Operator().At(in.Runtimes[0].URL), in.Operator().At(in.Runtimes[1].URL)
	session := reader.As(writer.ReadKey().Secret).MCP(harness.Era2026)
	// The reader never writes, and is asked nothing between a restore and the check.
	check := func(present, absent []string) {
		t.Helper()
		texts := session.Call("memory_get", object{"path": "first"}).Body + session.Call("memory_get", object{"path": "second"}).Body
		for what, answer := range map[string]string{
			"memory_get":    texts,
			"memory_search": session.Call("memory_search", object{"query": "topic"}).Body,
			"skill_search":  session.Call("skill_search", object{"query": "topic"}).Body,
			"servers":       reader.Get("/v1/mcp/servers").OK().Body,
		} {
			assert.Contains(t, what+": "+answer, present...)
			assert.Lacks(t, what+": "+answer, absent...)
		}
	}
	write(writer, "first", "kept")
	restore := dump(t, in)

	// Each restore loses two writes. The new writes then leave the version number below, at or
	// above the number that the lost writes had reached.
	for name, words := range map[string][]string{
		"no write": nil, "behind": {"one"}, "the same version": {"one", "two"}, "past it": {"one", "two", "three"},
	} {
		t.Log(name)
		write(writer, "first", "lost")
		write(writer, "first", "undone")
		check([]string{"undone"}, []string{"kept"})
		restore()
		present := []string{"kept"}
		for _, word := range words {
			write(writer, "second", "fresh"+word)
			present = []string{"kept", "fresh" + word}
		}
		check(present, []string{"undone"})
		restore()
	}
}
