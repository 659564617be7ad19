package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// startingWithExampleSkills starts a runtime. load then loads the example skills, as each start of a quickstart does.
func startingWithExampleSkills(t *testing.T) (load func()) {
	t.Helper()
	serving(t)
	dataDir := os.Getenv("GOCLAW_DATA_DIR")
	token, err := os.ReadFile(filepath.Join(dataDir, config.GatewayTokenFile))
	assert.NoError(t, err)
	q := &quickstart{inv: &invocation{}, client: client.NewLocal(dataDir, client.Credentials{Token: strings.TrimSpace(string(token))})}
	t.Cleanup(q.client.Close)
	return func() { assert.NoError(t, q.loadSkills(t.Context(), "../../../examples/skills")) }
}

func TestAnExampleSkillThatWasDeletedStaysDeleted(t *testing.T) {
	load := startingWithExampleSkills(t)
	load()
	dewee(t, 0, "skills", "search", "write a postmortem").prints("incident-review")
	dewee(t, 0, "skills", "delete", "incident-review")
	load()
	dewee(t, 0, "skills", "list").says("Nothing to list")
}

func TestAnExampleSkillNeverReplacesTheUsers(t *testing.T) {
	load := startingWithExampleSkills(t)
	dewee(t, 0, "skills", "upload", testenv.WriteFiles(t, t.TempDir(), map[string]string{"SKILL.md": "---\nname: incident-review\ndescription: Our own way.\n---\n"}))
	load()
	dewee(t, 0, "skills", "show", "incident-review").prints("Our own way.")
}
