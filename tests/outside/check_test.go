package outside

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type result struct {
	Name, Status, Detail, Advice string
	Evidence                     []string
}

// A report is what `dewee check --json` printed.
type report struct {
	OK     bool
	Checks []result

	t       *testing.T
	printed string
}

func checkCommand(tb testing.TB, token string, args ...string) harness.Command {
	tb.Helper()
	return harness.Command{Path: harness.Dewee.Path(tb), Args: append([]string{"check"}, args...), Env: harness.Env{"DEWEE_MCP_TOKEN": token}}
}

// check runs `dewee check --json`, and verifies what must hold for every report.
func check(t *testing.T, token string, args ...string) report {
	t.Helper()
	output := checkCommand(t, token, append(args, "--json")...).Run(t)
	r := report{t: t, printed: output.Stdout + output.Stderr}
	if err := json.Unmarshal([]byte(output.Stdout), &r); err != nil {
		t.Fatalf("%v in %s", err, r.printed)
	}
	assert.Equal(t, "exit code", output.ExitCode, map[bool]int{true: 0, false: 1}[r.OK])
	assert.Equal(t, "ok", r.OK, len(r.named("fail")) == 0)
	for _, c := range r.Checks {
		assert.Equal(t, c.Name+" has advice", c.Advice != "", c.Status == "fail" || c.Status == "warn")
	}
	if token != "" && strings.Contains(r.printed, token) {
		t.Error("the token was printed")
	}
	return r
}

func (r report) named(status string) (names []string) {
	for _, c := range r.Checks {
		if c.Status == status {
			names = append(names, c.Name)
		}
	}
	return names
}

// only checks that exactly the named checks have the status.
func (r report) only(status string, names ...string) report {
	r.t.Helper()
	if got := r.named(status); !slices.Equal(got, names) {
		r.t.Errorf("%s: got %q, want %q in\n%s", status, got, names, r.printed)
	}
	return r
}

// says checks that the named check has the status, and that its detail, advice or evidence contains the parts.
func (r report) says(name, status string, parts ...string) report {
	r.t.Helper()
	i := slices.IndexFunc(r.Checks, func(c result) bool { return c.Name == name })
	if i < 0 || r.Checks[i].Status != status {
		r.t.Fatalf("%s is not %s in\n%s", name, status, r.printed)
	}
	c := r.Checks[i]
	assert.Contains(r.t, strings.Join(append(c.Evidence, c.Detail, c.Advice), "\n"), parts...)
	return r
}

func TestCheckPassesWithPublicMCPOn(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{})
	key := in.Operator().ReadKey()

	check(t, "", in.URL).only("fail").only("warn").
		only("skip", "certificate", "handshake", "tool call", "event stream").
		says("/mcp/server", "pass", "on, and asks for a token").
		says("/mcp", "pass", "on, and asks for a token").
		says("/mcp/workspace", "pass", "off").
		says("bridge", "pass", "refused by the gateway").
		says("path spellings", "pass", "refused by the gateway").
		says("handshake", "skip", "DEWEE_MCP_TOKEN")
	assert.Equal(t, "traces left by a check with no token", len(in.Operator().Traces("")), 0)

	full := check(t, key.Secret, in.URL+"/mcp/server").only("fail").only("warn").only("skip", "certificate").
		says("handshake", "pass", "2026-07-28").
		says("event stream", "pass", "unbuffered")
	call := in.Operator().AwaitTraces("status=completed", 1)[0]
	assert.Equal(t, "the call that the runtime saw", call.Name+" "+call.KeyPrefix, "memory_search "+key.Prefix)

	table := checkCommand(t, key.Secret, in.URL).MustRun(t)
	for _, c := range full.Checks {
		row := `(?m)^` + regexp.QuoteMeta(c.Name) + ` +` + c.Status + ` +` + regexp.QuoteMeta(c.Detail)
		if !regexp.MustCompile(row).MatchString(table) {
			t.Errorf("no row for %+v in\n%s", c, table)
		}
	}
	assert.Contains(t, table, "0 failed, 0 warned, 1 skipped")
}

func TestCheckPassesWithPublicMCPOff(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Env: harness.Env{"GOCLAW_MCP_PUBLIC_ENABLED": ""}})
	check(t, "", in.URL).only("fail").only("warn").
		says("/mcp/server", "pass", "off").
		says("/mcp", "pass", "off").
		says("console", "pass", "asks for a token")
	check(t, in.Operator().ReadKey().Secret, in.URL).only("fail").only("warn", "handshake").
		says("handshake", "warn", "GOCLAW_MCP_PUBLIC_ENABLED=1")
	assert.Contains(t, checkCommand(t, "", in.URL).MustRun(t), "0 failed, 0 warned")

	in.Restart(harness.Env{"DEWEE_GATEWAY_CONSOLE": "off"})
	check(t, "", in.URL).only("fail").only("warn").says("console", "pass", "off")
}

func TestCheckExplainsWhatTheOperatorTyped(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split})
	key := in.Operator().ReadKey()

	check(t, in.Token, in.URL).only("fail", "handshake").says("handshake", "fail", "The gateway token does not work here")
	check(t, key.Secret, in.URL+"/mcp/server?agent=absent").only("fail", "handshake").says("handshake", "fail", "?agent=KEY")
	check(t, "", "https://"+hostPort(in.URL)).says("connection", "fail", "does not speak TLS")
	for _, url := range []string{hostPort(in.URL), in.URL + "/app", "ftp://" + hostPort(in.URL)} {
		output := checkCommand(t, "", url).Run(t)
		assert.Equal(t, "exit code for "+url, output.ExitCode, 2)
		assert.Contains(t, output.Stderr, "URL must be an origin")
	}

	in.Operator().Revoke(key)
	check(t, key.Secret, in.URL).says("handshake", "fail", "DEWEE_MCP_TOKEN").says("tool call", "skip")
	assert.Equal(t, "attempts with a refused key", len(in.Operator().AwaitTraces("status=refused", 1)), 1)

	in.Runtimes[0].Stop()
	check(t, "", in.URL).only("fail", "/health").says("/health", "fail", "DEWEE_GATEWAY_UPSTREAM")
	in.Gateway.Stop()
	check(t, "", in.URL).only("fail", "connection").says("connection", "fail", "DEWEE_GATEWAY_LISTEN")
}

// BenchmarkCheck times the whole command, with a token, against `dewee up`.
func BenchmarkCheck(b *testing.B) {
	in := harness.Start(b, harness.Options{Env: harness.RaisedLimits()})
	command := checkCommand(b, in.Operator().ReadKey().Secret, in.URL)
	for b.Loop() {
		command.MustRun(b)
	}
}
