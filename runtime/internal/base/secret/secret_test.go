package secret

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
)

func TestOnlyTheFirstKeyIsAccepted(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		for _, key := range []string{"first", "other", "first"} {
			if err := BindKey(t.Context(), database, key); (err == nil) != (key == "first") {
				t.Errorf("%s: %v", key, err)
			}
		}
	})
}
