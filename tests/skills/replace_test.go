package skills

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAnUploadReplacesOnlyWhatItsVersionCovers(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, harness.Options{Layout: harness.Serve}, func(t *testing.T, in *harness.Instance) {
		c, mine := in.Operator(), files{}.with("review", "Mine.").with("deploy", "Mine.")
		send := func(query string) *harness.Response {
			return c.With("Content-Type", "application/zip").Post("/v1/skills?"+query, mine.zip(t))
		}
		rehearse := func() string {
			var planned struct {
				Created, Updated []string
				Version          int
			}
			send("validate_only=true").OK().Decode(&planned)
			assert.Prints(t, "would create and replace", [][]string{planned.Created, planned.Updated}, "[[deploy] [review]]")
			return fmt.Sprint("expected_version=", planned.Version)
		}
		upload(t, c, files{}.with("review", "A colleague's.")).OK()
		assert.Contains(t, send("expected_version=0").Want(http.StatusConflict).Body, "review")
		send("expected_version=99").Want(http.StatusConflict)

		confirmed := rehearse()
		c.Do(http.MethodDelete, "/v1/skills/review", nil).OK()
		upload(t, c, files{}.with("review", "Made again.")).OK()
		assert.Contains(t, send(confirmed).Want(http.StatusConflict).Body, "review")
		assert.Lacks(t, c.Get("/v1/skills").OK().Body, "Mine.")

		confirmed = rehearse()
		upload(t, c, files{}.with("other", "Not in the way.")).OK()
		send(confirmed).OK()
		assert.Contains(t, c.Get("/v1/skills/review").OK().Body, "Mine.")
	})
}
