// Package stdio runs MCP servers as child processes. It decides which commands
// and variables a server may be given, and carries its messages so that one
// which floods or stops reading costs a bounded memory and holds up no caller.
package stdio

import (
	"maps"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// Runner is what package upstream needs for stdio servers.
type Runner struct{ Sandbox *sandbox.Sandbox }

// Open returns a transport whose Start spawns the process. Variables that were
// stored before they came to be refused are dropped here.
func (r Runner) Open(process mcpclient.Process) (connection.Child, error) {
	env := maps.Clone(process.Env)
	if !process.Trusted {
		maps.DeleteFunc(env, func(key, _ string) bool { return r.CheckEnvKey(key) != nil })
	}
	return newTransport(r.Sandbox, sandbox.Command{Path: process.Command, Args: process.Args, Env: env}), nil
}
