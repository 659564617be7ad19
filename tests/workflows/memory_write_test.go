package workflows

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestMemoryWriteReplacesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, harness.Options{Layout: harness.Serve}, func(t *testing.T, in *harness.Instance) {
		operator := in.Operator()
		operator.PutDocument("default", harness.Document{Path: "log.md", Content: "By hand."})
		for _, step := range []struct{ mode, status, text string }{
			{"", "failed", "By hand."},
			{"create", "failed", "By hand."},
			{"append", "completed", "By hand.\nBy a run."},
			{"replace", "completed", "By a run."},
		} {
			arguments := object{"scope": "shared", "path": "log.md", "content": "By a run."}
			if step.mode != "" {
				arguments["mode"] = step.mode
			}
			slug := "write" + step.mode
			publish(operator, slug, chain(toolNode("save", "memory_write", arguments)))
			assert.Equal(t, "the status of "+slug, await(t, operator, start(operator, slug, nil)).Status, step.status)
			var stored harness.Document
			operator.Get(harness.DocumentPath("default", "log.md")).OK().Decode(&stored)
			assert.Equal(t, "the text after "+slug, stored.Content, step.text)
		}
	})
}
