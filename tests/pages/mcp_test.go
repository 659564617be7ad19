package pages

import (
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestOnlyThoseWhoMayCreateAKeyAreToldTo(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, options, func(_ *testing.T, in *harness.Instance) {
		s := newSite(in)
		s.ann.Page("/").OK().Shows("Create one for yourself")
		s.viewer.Page("/").OK().Shows("Ask whoever runs this instance").Lacks("Create one for yourself")
	})
}
