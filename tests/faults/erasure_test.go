package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAMembersDeletedTextLeavesSQLitesFiles(t *testing.T) {
	t.Parallel()
	const secret, member = "zq-diagnosis", "ada@example.test"
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.RaisedLimits()})
	operator := in.Operator()
	copies := func() (count int) {
		for _, name := range []string{"dewee.db", "dewee.db-wal"} {
			count += bytes.Count(assert.Must(os.ReadFile(filepath.Join(in.DataDir, name))), []byte(secret))
		}
		return count
	}
	operator.Post("/v1/members", harness.Object{"user_id": member, "role": "member"}).OK()
	// Short notes share database pages with documents that stay, and long ones get their own pages.
	// Most notes are also overwritten.
	for i := range 300 {
		repeats := 1 + i*i%97*(1+i%10/9*50)
		operator.PutDocument("default", harness.Document{Path: fmt.Sprint(i*7%90, ".md"), Content: strings.Repeat("shared ", repeats)})
		operator.PutDocument("default", harness.Document{Path: fmt.Sprint(secret, i*7%110), Content: strings.Repeat(secret, repeats), UserID: member})
	}
	if copies() == 0 {
		t.Fatal("the text is not in the files to begin with")
	}

	// A slow read by the runtime can hold up a purge, so the removal gets three tries.
	for try := 0; try < 3 && copies() > 0; try++ {
		operator.Do(http.MethodDelete, "/v1/members/"+member+"?delete_data=true", nil).OK()
	}
	assert.Equal(t, "copies that are left", copies(), 0)
}
