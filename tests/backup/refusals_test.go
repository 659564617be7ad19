package backup

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// largeArchive returns an instance and its backup. The backup is larger than a socket's buffers,
// and large enough that damage in the middle has rows before and after it.
func largeArchive(t *testing.T) (*harness.Instance, []byte) {
	t.Helper()
	in := harness.Start(t, harness.Options{})
	for i := range 30 {
		noise := make([]byte, 100<<10)
		rand.Read(noise)
		in.Operator().PutDocument("default", harness.Document{Path: fmt.Sprint(i, ".md"), Content: fmt.Sprintf("%x", noise)})
	}
	return in, []byte(in.Operator().Post("/v1/backup", object{"passphrase": passphrase}).OK().Body)
}

func wantRefusal(t *testing.T, output harness.Output, exitCode int, words string) {
	t.Helper()
	if output.ExitCode != exitCode || !strings.Contains(output.Stderr, words) {
		t.Errorf("got %+v, want exit code %d and %q", output, exitCode, words)
	}
}

func TestARestoreIsAllOrNothing(t *testing.T) {
	t.Parallel()
	_, whole := largeArchive(t)
	altered := slices.Clone(whole)
	altered[len(altered)*3/4] ^= 1
	harness.OnBothDatabases(t, harness.Options{}, func(t *testing.T, in *harness.Instance) {
		state := func() string { return in.Operator().Get("/v1/tenants").Body + in.Operator().Get("/v1/audit").Body }
		before := state()
		for _, bad := range []struct {
			words string
			file  []byte
		}{
			{"cut short or altered", nil},
			{"cut short or altered", whole[:len(whole)/2]},
			{"cut short or altered", whole[:len(whole)-1]},
			{"cut short or altered", altered},
			{"cut short or altered", slices.Concat(whole, []byte("\n"))},
			{"not a Dewee backup", []byte(`{"error":"the download failed"}`)},
		} {
			wantRefusal(t, sealing(in, "restore", fileOf(t, bad.file)).Run(t), 2, bad.words)
		}
		archive := fileOf(t, whole)
		wantRefusal(t, in.CLI("restore", archive, "--passphrase-file", fileOf(t, []byte("another passphrase"))).Run(t), 2, "passphrase is wrong")
		in.Operator().Post("/v1/restore", whole).Want(http.StatusBadRequest)
		if after := state(); after != before {
			t.Errorf("the instance was\n%s\nand is\n%s", before, after)
		}

		// A refused request does not make the instance count as holding data. The passphrase file
		// has a byte order mark and CRLF, as Notepad saves it.
		in.Client().As("goclaw_unknown").MCP(harness.Era2026).Do("tools/list", nil).Want(http.StatusUnauthorized)
		assert.Contains(t, in.CLI("restore", archive, "--passphrase-file", fileOf(t, []byte("\ufeff"+passphrase+"\r\n"))).MustRun(t), "Documents: 30.")
		wantRefusal(t, sealing(in, "restore", archive).Run(t), 6, "already holds data")
	})
}

func TestAnyChangeCountsAsData(t *testing.T) {
	t.Parallel()
	archive := backUp(t, harness.Start(t, harness.Options{}))
	for _, change := range [][]string{
		{"agent", "update", "default", "--description", "Ours."},
		{"tenants", "create", "other"},
		{"api-keys", "create", "laptop", "--owner", "ann@example.test"},
	} {
		in := harness.Start(t, harness.Options{})
		in.CLI(change...).MustRun(t)
		wantRefusal(t, sealing(in, "restore", archive).Run(t), 6, "already holds data")
	}
}

func TestTheConfigFilesServersAreNoDataAndOutlastARestore(t *testing.T) {
	t.Parallel()
	config := fileOf(t, []byte(`{"tools": {"mcp_servers": {"filed": {"tenant": "default", "transport": "streamable-http", "url": "http://127.0.0.1:1/mcp", "api_key": "k"}}}}`))
	in := harness.Start(t, harness.Options{Env: harness.Env{"GOCLAW_CONFIG": config}})
	sealing(in, "restore", backUp(t, harness.Start(t, harness.Options{}))).MustRun(t)
	in.Operator().Get(harness.ServersPath + "/filed").OK()
}

func TestOnlyTheGatewayTokenBacksUpAndRestores(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{})
	in.Owner()
	owner := in.Client().As(in.Operator().CreateKey("owner@example.test", "operator.read", "operator.write", "operator.admin").Secret)
	owner.Post("/v1/backup", object{"passphrase": passphrase}).Want(http.StatusForbidden)
	owner.Post("/v1/restore", "").Want(http.StatusForbidden)
	in.Operator().Post("/v1/backup", object{"passphrase": "short"}).Want(http.StatusBadRequest)
}

func TestOnlyAWholeBackupIsKept(t *testing.T) {
	t.Parallel()
	in, whole := largeArchive(t)
	kept := backUp(t, in)
	if info, err := os.Stat(kept); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	wantRefusal(t, sealing(in, "backup", kept).Run(t), 6, "exists")
	wantRefusal(t, in.CLI("backup").Run(t), 2, "no passphrase")

	// A proxy may end a truncated response as if it were complete.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		bytes.NewReader(whole[:len(whole)/2]).WriteTo(w) //nolint:errcheck // the test then fails
	}))
	defer proxy.Close()
	folder := t.TempDir()
	wantRefusal(t, sealing(in, "backup", filepath.Join(folder, "half.age"), "--server", proxy.URL).Run(t), 2, "did not finish")
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
