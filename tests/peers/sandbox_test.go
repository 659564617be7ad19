package peers

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// nodeVariable passes Node's path to the test binary inside the namespace. The binary knows that it
// is inside when the variable is set.
const nodeVariable = "DEWEE_TEST_SANDBOX_NODE"

// sandbox runs Node programs. A test gets a sandbox only inside the network namespace.
type sandbox struct{ node string }

// sandboxed runs a top-level test again in a new network namespace, where the test starts its own
// instance. programs lists any programs that it needs besides Dewee and the gateway.
func sandboxed(t *testing.T, test func(*testing.T, sandbox), programs ...harness.Program) {
	t.Helper()
	if node := os.Getenv(nodeVariable); node != "" {
		requireOnlyLoopback(t)
		test(t, sandbox{node})
		return
	}
	t.Parallel()
	node := harness.Node(t)
	if _, err := os.Stat(installed(".package-lock.json")); err != nil {
		testenv.Missing(t, "the pinned MCP clients", "run `npm ci` in tests/peers")
	}
	unshare, enter := findNamespaces(t)

	bin := t.TempDir()
	for _, program := range append(programs, harness.Dewee, harness.Gateway) {
		if err := os.Symlink(program.Path(t), filepath.Join(bin, program.Name)); err != nil {
			t.Fatal(err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	output := harness.Command{
		Path: unshare,
		Args: append(enter, self, "-test.v", "-test.run=^"+t.Name()+"$"),
		Env:  harness.Env{nodeVariable: node, "DEWEE_TEST_BIN": bin, "PATH": "/usr/bin:/bin"}, // for Chromium
	}.Run(t)
	t.Log("\n" + output.Stdout + output.Stderr)
	if output.ExitCode != 0 || !strings.Contains(output.Stdout, "--- PASS: "+t.Name()+" ") {
		t.Fail()
	}
}

// findNamespaces returns a command to which a program and its arguments are
// appended. The user namespace lets it work without root.
func findNamespaces(t *testing.T) (unshare string, args []string) {
	t.Helper()
	const script = `PATH=/usr/sbin:/usr/bin:/sbin:/bin ip link set lo up && exec "$@"`
	args = []string{"--user", "--map-root-user", "--net", "/bin/sh", "-c", script, "sh"}
	probe := exec.Command("unshare", append(args, "true")...)
	if probe.Run() != nil {
		testenv.Missing(t, "a network namespace", "use Linux with util-linux and iproute2, and allow unprivileged user namespaces")
	}
	return probe.Path, args
}

func requireOnlyLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, in := range interfaces {
		if in.Flags&net.FlagUp != 0 && in.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the sandbox has the interface %s", in.Name)
		}
	}
}

func peersDir() string { return filepath.Join(harness.Root(), "tests", "peers") }

func installed(path string) string { return filepath.Join(peersDir(), "node_modules", path) }

// command describes a run of a script, in an empty folder and with an empty home.
func (s sandbox) command(t *testing.T, script string, args ...string) harness.Command {
	t.Helper()
	return harness.Command{
		Path: s.node,
		Args: append([]string{script}, args...),
		Dir:  harness.TempDir(t),
		Env:  harness.Env{"HOME": harness.TempDir(t)},
	}
}
