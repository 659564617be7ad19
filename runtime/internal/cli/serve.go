package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/app"
	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/localsocket"
)

// softLimitRatio is how much of a container's memory limit Go aims to stay under.
// The rest is for SQLite and for the programs that the runtime starts.
const softLimitRatio = 0.8

func (in *invocation) serve() *cobra.Command {
	var check bool
	cmd := in.command("serve", "Run the runtime alone, on GOCLAW_HOST and GOCLAW_PORT", func(ctx context.Context, _ []string) error {
		if check {
			return in.checkSettings(ctx)
		}
		return in.runRuntime(ctx)
	})
	cmd.Flags().BoolVar(&check, "check", false, "only check the settings, and PostgreSQL if it is used; change nothing")
	return cmd
}

func (in *invocation) runRuntime(ctx context.Context) error {
	settings, err := in.settings()
	if err != nil {
		return err
	}
	listener, err := listen(settings.Host, settings.Port)
	if err != nil {
		return err
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	settings.PublicURL = cmp.Or(settings.PublicURL, httpOrigin(settings.Host, port))

	// Of several replicas on one machine the first gets the socket, and a
	// container may have nowhere to put one. Neither stops a runtime.
	listeners := []net.Listener{listener}
	if socket, err := localsocket.Claim(settings.DataDir); err == nil {
		defer socket.Release()
		listeners = append(listeners, socket)
	}

	runtime, err := in.newRuntime(ctx, settings)
	if err != nil {
		return err
	}
	runtime.Logger.Info("serving", "address", listener.Addr().String(), "url", settings.PublicURL,
		"public_mcp", onOff(settings.Public.Enabled), "storage", settings.StorageBackend,
		"index_budget_mb", settings.IndexBudgetMB, "version", in.Version)
	return errors.Join(runtime.Serve(ctx, listeners...), runtime.Close())
}

// checkSettings fails as a start would, and also for a misspelled variable.
func (in *invocation) checkSettings(ctx context.Context) error {
	settings, _, err := config.Load(in.configPath) // its warnings are among the unknown variables
	if err := cmp.Or(err, config.RefuseUnknown(in.configPath)); err != nil {
		return err
	}
	listener, err := listen(settings.Host, 0) // the runtime that is to be replaced may have the port
	if err != nil {
		return err
	}
	defer listener.Close()
	settings.PublicURL = cmp.Or(settings.PublicURL, httpOrigin(settings.Host, strconv.Itoa(settings.Port)))
	return app.Check(ctx, settings)
}

func listen(host string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("GOCLAW_HOST and GOCLAW_PORT cannot be used: %w", err)
	}
	return listener, nil
}

// settings returns what a runtime starts with, generated secrets included.
func (in *invocation) settings() (config.Config, error) {
	// First, since the default index budget follows Go's limit. It fails where there are no cgroups, and so no limit.
	_, _ = memlimit.Set(memlimit.WithRatio(softLimitRatio))
	settings, warnings, err := config.Load(in.configPath)
	for _, warning := range warnings {
		in.say("dewee: warning: %s", warning)
	}
	if err == nil {
		err = settings.Prepare()
	}
	return settings, err
}

func (in *invocation) newRuntime(ctx context.Context, settings config.Config) (*app.App, error) {
	return app.New(ctx, settings, app.Options{Version: in.Version, Logger: app.NewLogger(in.Stderr, settings.Logs)})
}

// reachable is the address at which this machine reaches its own listener.
func reachable(host, port string) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

func httpOrigin(host, port string) string {
	origin, _ := config.ParseOrigin("http://" + reachable(host, port)) // a bad address fails when it is bound
	return origin
}
