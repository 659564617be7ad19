package peers

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

// Every peer asks this agent this question. The answer is only in the agent's memory.
const (
	agent    = "support"
	question = "when are the backups rotated?"
	answer   = "every second Thursday"
	notePath = "runbooks/backups.md"
	note     = "# Backups\n\nThe backups are rotated " + answer + ".\n"
)

// wrongKey is well formed and was never issued.
var wrongKey = "goclaw_" + strings.Repeat("0", 32)

// startWorkspace starts an instance that holds the note, and returns a key that reads it.
func startWorkspace(t *testing.T) (*harness.Instance, string) {
	t.Helper()
	instance := harness.Start(t, harness.Options{Env: harness.RaisedLimits()})
	operator := instance.Operator()
	operator.CreateAgent(agent)
	operator.PutDocument(agent, harness.Document{Path: notePath, Content: note})
	return instance, operator.ReadKey().Secret
}
