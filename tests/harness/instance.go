package harness

import (
	"crypto/rand"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
)

// Layout is the set of processes that make an instance.
type Layout int

const (
	// Up is `dewee up`, which runs the gateway as its child.
	Up Layout = iota
	// Serve is `dewee serve` with no gateway.
	Serve
	// Split is `dewee-gateway` in front of one `dewee serve` or several.
	Split
)

// Options changes an instance from the default, which is `dewee up` on SQLite with public MCP on
// and random secrets.
type Options struct {
	Layout Layout
	// Runtimes is how many runtimes share the database under Split. Zero means one.
	Runtimes int
	// TestTools runs TestRuntime in place of `dewee serve`, and turns Up into Split.
	TestTools bool
	// Postgres gives the instance a new PostgreSQL database.
	Postgres bool
	// Env is applied last, to every process. An empty value cancels one of the harness's settings.
	Env Env
}

// RaisedLimits returns rate and concurrency limits so high that no test reaches them.
func RaisedLimits() Env {
	return Env{
		"GOCLAW_API_REQUESTS_PER_MINUTE":              "100000000",
		"GOCLAW_API_MAX_CONCURRENT_REQUESTS":          "1000",
		"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE":       "100000000",
		"GOCLAW_MCP_PUBLIC_MAX_CONCURRENT_TOOL_CALLS": "1000",
	}
}

// Instance is one installation of Dewee.
type Instance struct {
	// URL is the origin that clients use: the gateway's, or the runtime's under Serve.
	URL string
	// Token is the gateway token.
	Token string
	// DataDir is the data directory, inside the instance's own temporary home directory.
	DataDir string
	// DSN names the PostgreSQL database, if there is one.
	DSN string

	// Runtimes holds the `dewee up` process, or each `dewee serve` process.
	Runtimes []*Process
	// Gateway is set under Split only.
	Gateway *Process

	tb   testing.TB
	home string
}

// Start starts an instance and waits until it answers.
func Start(tb testing.TB, options Options) *Instance {
	tb.Helper()
	instance := New(tb, options)
	instance.Start()
	return instance
}

// New prepares an instance without starting it.
func New(tb testing.TB, options Options) *Instance {
	tb.Helper()
	in := &Instance{tb: tb, home: TempDir(tb)}
	env := Env{
		"HOME":                      in.home,
		"GOCLAW_DATA_DIR":           filepath.Join(in.home, ".goclaw", "data"),
		"GOCLAW_GATEWAY_TOKEN":      rand.Text() + rand.Text(),
		"GOCLAW_ENCRYPTION_KEY":     rand.Text() + rand.Text(),
		"GOCLAW_MCP_PUBLIC_ENABLED": "1",
	}
	if options.Postgres {
		env["GOCLAW_POSTGRES_DSN"] = testenv.Postgres(tb)
	}
	env = env.With(options.Env)
	in.Token, in.DataDir, in.DSN = env["GOCLAW_GATEWAY_TOKEN"], env["GOCLAW_DATA_DIR"], env["GOCLAW_POSTGRES_DSN"]

	address := testenv.FreeAddress(tb)
	in.URL = "http://" + address
	switch {
	case options.Layout == Serve:
		in.addRuntime(address, options.TestTools, env)
	case options.Layout == Split || options.TestTools:
		upstreams := make([]string, max(options.Runtimes, 1))
		for i := range upstreams {
			upstreams[i] = testenv.FreeAddress(tb)
			in.addRuntime(upstreams[i], options.TestTools, Env{"GOCLAW_PUBLIC_URL": in.URL}.With(env))
		}
		gatewayEnv := Env{"HOME": in.home, "DEWEE_GATEWAY_LISTEN": address, "DEWEE_GATEWAY_UPSTREAM": strings.Join(upstreams, ",")}
		in.Gateway = NewProcess(tb, Command{Path: Gateway.Path(tb), Dir: in.home, Env: gatewayEnv.With(options.Env)}, in.URL)
	default:
		env = Env{"PATH": filepath.Dir(Gateway.Path(tb)), "DEWEE_GATEWAY_LISTEN": address}.With(env)
		up := Command{Path: Dewee.Path(tb), Args: []string{"up"}, Dir: in.home, Env: env}
		in.Runtimes = []*Process{NewProcess(tb, up, in.URL)}
	}
	return in
}

func (in *Instance) addRuntime(address string, testTools bool, env Env) {
	in.tb.Helper()
	_, port, _ := net.SplitHostPort(address)
	serve := Command{Dir: in.home, Env: Env{"GOCLAW_PORT": port}.With(env)}
	if testTools {
		serve.Path = TestRuntime.Path(in.tb)
	} else {
		serve.Path, serve.Args = Dewee.Path(in.tb), []string{"serve"}
	}
	in.Runtimes = append(in.Runtimes, NewProcess(in.tb, serve, "http://"+address))
}

// Start starts all the runtimes at once, then the gateway, and waits until each answers.
func (in *Instance) Start() {
	in.tb.Helper()
	for _, runtime := range in.Runtimes {
		runtime.Launch()
	}
	for _, runtime := range in.Runtimes {
		runtime.AwaitHealth()
	}
	if in.Gateway != nil {
		in.Gateway.Start()
	}
}

// Stop ends the running processes with SIGTERM, and fails the test unless they end cleanly.
func (in *Instance) Stop() {
	in.tb.Helper()
	for _, process := range in.processes() {
		if process.Running() {
			if code := process.Stop(); code != 0 {
				in.tb.Errorf("%s exited with %d on SIGTERM", filepath.Base(process.Path), code)
			}
		}
	}
}

// Restart stops the instance and starts it on the same data and addresses, with
// these settings changed.
func (in *Instance) Restart(changes Env) {
	in.tb.Helper()
	in.Stop()
	for _, process := range in.processes() {
		process.Env = process.Env.With(changes)
	}
	in.Start()
}

// Logs returns what all the processes have written.
func (in *Instance) Logs() string {
	in.tb.Helper()
	var logs strings.Builder
	for _, process := range in.processes() {
		logs.WriteString(process.Logs())
	}
	return logs.String()
}

func (in *Instance) processes() []*Process {
	if in.Gateway == nil {
		return in.Runtimes
	}
	return append([]*Process{in.Gateway}, in.Runtimes...)
}

// CLI returns a `dewee` command that talks to the instance as its operator. To test discovery
// through the data directory, remove DEWEE_SERVER and DEWEE_API_KEY from its Env.
func (in *Instance) CLI(args ...string) Command {
	in.tb.Helper()
	env := Env{"HOME": in.home, "DEWEE_SERVER": in.URL, "DEWEE_API_KEY": in.Token}
	return Command{Path: Dewee.Path(in.tb), Args: args, Dir: in.home, Env: env}
}

// OnBothDatabases runs the test once on SQLite and once on PostgreSQL.
func OnBothDatabases(t *testing.T, options Options, test func(*testing.T, *Instance)) {
	t.Helper()
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			options := options
			options.Postgres = database == "postgres"
			test(t, Start(t, options))
		})
	}
}
