package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

const exampleWorkflows = "../../../examples/workflows"

func startingWithExampleWorkflows(t *testing.T) (load func()) {
	t.Helper()
	serving(t)
	settings, _, err := config.Load("")
	assert.NoError(t, err)
	assert.NoError(t, settings.Prepare())
	q := &quickstart{inv: &invocation{}, client: client.NewLocal(settings.DataDir, client.Credentials{Token: settings.GatewayToken})}
	t.Cleanup(q.client.Close)
	return func() { assert.NoError(t, q.loadWorkflows(t.Context(), exampleWorkflows)) }
}

func TestAnExampleWorkflowIsPublishedOnlyOnce(t *testing.T) {
	load := startingWithExampleWorkflows(t)
	load()
	load()
	dewee(t, 0, "workflows", "get", "record-decision", "--version", "1").prints("Record a decision")
	dewee(t, 0, "workflows", "delete", "record-decision")
	load()
	dewee(t, 0, "workflows", "list").says("Nothing to list")
}

func TestAnExampleWorkflowNeverReplacesOrPublishesTheUsers(t *testing.T) {
	load := startingWithExampleWorkflows(t)
	example, err := os.ReadFile(filepath.Join(exampleWorkflows, "record-decision.yaml"))
	assert.NoError(t, err)
	own := testenv.WriteFiles(t, t.TempDir(), map[string]string{"own.yaml": strings.Replace(string(example), "Record a decision", "Our own way", 1)})
	dewee(t, 0, "workflows", "draft", "record-decision", filepath.Join(own, "own.yaml"))
	load()
	dewee(t, 0, "workflows", "list").prints("Our own way")
	dewee(t, exitConflict, "workflows", "run", "record-decision").says("no published version")
}

func TestAListKeepsItsFieldsBesideTheRows(t *testing.T) {
	startingWithExampleWorkflows(t)()
	assert.Equal(t, "ever_used", decoded[workflow.List](dewee(t, 0, "workflows", "list", "--json")).EverUsed, true)
}
