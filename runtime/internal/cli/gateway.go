package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
)

const (
	gatewayProgram = "dewee-gateway"
	gatewayGrace   = "DEWEE_GATEWAY_SHUTDOWN_GRACE_SECONDS"
)

// gatewayVariables are all that the gateway inherits: its settings, and what Go
// needs to find a home and to fetch a certificate. None is a secret of the runtime.
var gatewayVariables = regexp.MustCompile(`^(DEWEE_GATEWAY_\w+|XDG_\w+|SSL_CERT_(FILE|DIR)|(?i:(HTTPS?|NO)_PROXY)|HOME|PATH|TMPDIR|TZ|GOGC|GOMEMLIMIT|GOMAXPROCS)=`)

// A gateway is the gateway that `dewee up` runs. It checks its own settings;
// they are read here only to learn where it will be.
type gateway struct {
	url        string
	host, port string
	setting    string // the variable that chose the port
	program    string
	console    bool // whether it routes the dashboard
}

func gatewayFromEnvironment() gateway {
	g := gateway{setting: "DEWEE_GATEWAY_LISTEN"}
	g.host, g.port, _ = net.SplitHostPort(cmp.Or(variable(g.setting), "127.0.0.1:8080"))
	g.url = httpOrigin(g.host, g.port)
	g.console = !slices.Contains([]string{"0", "false", "off", "no"}, strings.ToLower(variable("DEWEE_GATEWAY_CONSOLE")))
	if domain := variable("DEWEE_GATEWAY_DOMAIN"); domain != "" {
		g.setting = "DEWEE_GATEWAY_HTTPS_PORT"
		g.port = cmp.Or(variable(g.setting), "443")
		g.url, _ = config.ParseOrigin("https://" + net.JoinHostPort(strings.TrimSuffix(domain, "."), g.port))
	}
	return g
}

// prepare finds the program, and makes sure that whatever later answers on the
// port is the gateway.
func (g *gateway) prepare() error {
	self, _ := os.Executable()
	self, _ = filepath.EvalSymlinks(self)
	var err error
	if g.program, err = exec.LookPath(filepath.Join(filepath.Dir(self), gatewayProgram)); err != nil {
		if g.program, err = exec.LookPath(gatewayProgram); err != nil {
			return errors.New(gatewayProgram + " is neither beside dewee nor on PATH; install both programs")
		}
	}
	trial, err := net.Listen("tcp", net.JoinHostPort(g.host, g.port))
	if err == nil {
		return trial.Close()
	}
	// Other failures may not be the gateway's, which can have rights of its own.
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s: port %s is already in use; choose another", g.setting, g.port)
	}
	return nil
}

// run returns when the gateway has ended, which it does when ctx ends. It is
// told so by the end of its input, which also comes if this process is killed.
func (g *gateway) run(ctx context.Context, socket string, grace time.Duration, log io.Writer) error {
	cmd := exec.CommandContext(ctx, g.program)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return !gatewayVariables.MatchString(entry) }),
		"DEWEE_GATEWAY_UPSTREAM=unix/"+socket, "DEWEE_GATEWAY_SUPERVISED=1",
		gatewayGrace+"="+cmp.Or(variable(gatewayGrace), strconv.Itoa(int(grace.Seconds()))))
	cmd.Stdout, cmd.Stderr = log, log
	// In its own group, it does not get the terminal's Ctrl-C as a second order to stop.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Cancel, cmd.WaitDelay = input.Close, grace

	err = cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil //nolint:nilerr // it was told to end
	case cmd.ProcessState.ExitCode() == exitFailure:
		return errReported
	default:
		return fmt.Errorf("%s ended: %w", gatewayProgram, cmp.Or(err, errors.New("it was told to stop")))
	}
}

// await returns once the gateway answers, or ctx ends.
func (g *gateway) await(ctx context.Context) error {
	for !g.answers(ctx) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// answers asks for more than a connection, since the gateway first opens its
// port only to try it. Any answer will do, even an HTTPS port's refusal.
func (g *gateway) answers(ctx context.Context) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", reachable(g.host, g.port))
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err = io.WriteString(conn, "OPTIONS * HTTP/1.0\r\n\r\n"); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err == nil
}
