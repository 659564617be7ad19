package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/dewee-mcp/dewee/runtime/internal/app"
	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/localsocket"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

// gatewayExtraGrace lets the gateway pass on the last replies that the runtime makes.
const gatewayExtraGrace = 5 * time.Second

func (in *invocation) up() *cobra.Command {
	var quick bool
	start := &quickstart{in: in}
	cmd := in.command("up", "Run the gateway and the runtime together", func(ctx context.Context, _ []string) error {
		if !quick && start.notes == "" && start.docs == "" && start.examples == "" {
			return in.runBoth(ctx, in.announce)
		}
		if err := start.check(in.configPath); err != nil {
			return err
		}
		return in.runBoth(ctx, start.run)
	})
	cmd.Flags().BoolVar(&quick, "quickstart", false, "keep a read-only key in the data directory, and print the commands that use it")
	cmd.Flags().StringVar(&start.notes, "notes", "", "keep this `folder` in sync with memory (implies --quickstart)")
	cmd.Flags().StringVar(&start.docs, "docs", "", "load Dewee's manual from this `folder`, until there are notes (implies --quickstart)")
	cmd.Flags().StringVar(&start.examples, "examples", "", "load the examples in this `folder` on the first start (implies --quickstart)")
	allowEmpty(cmd, "notes") // as `make run` passes it when there are none
	return cmd
}

func (in *invocation) announce(_ context.Context, settings config.Config) error {
	place := settings.DataDir
	if settings.StorageBackend == config.Postgres {
		place = "PostgreSQL"
	}
	in.say("Dewee is running at %s, with its data in %s.", settings.PublicURL, place)
	if settings.Public.Enabled {
		in.say("MCP clients connect to %s%s.", settings.PublicURL, mcpserver.Path)
	} else {
		in.say(publicIsOff)
	}
	return nil
}

// offerClaim prints a new link for the first owner, while there is none.
func (in *invocation) offerClaim(ctx context.Context, runtime *app.App) error {
	link, err := runtime.ClaimLink(ctx)
	if errors.Is(err, account.ErrClaimed) {
		return nil
	}
	if err == nil {
		in.say("This instance has no owner yet. To claim it and open the dashboard, use this link within a day:")
		in.say("  %s", link.URL)
	}
	return err
}

// runBoth runs the runtime and the gateway until ctx or either of them ends.
// whenReady runs beside them once they answer, and ends them if it fails.
func (in *invocation) runBoth(ctx context.Context, whenReady func(context.Context, config.Config) error) error {
	settings, err := in.settings()
	if err != nil {
		return err
	}
	socket, err := localsocket.Claim(settings.DataDir)
	if errors.Is(err, localsocket.ErrRunning) {
		return fault.Conflict("Dewee is already running in %s; stop it, or set another GOCLAW_DATA_DIR", settings.DataDir)
	}
	if err != nil {
		return fmt.Errorf("GOCLAW_DATA_DIR cannot be used: %w", err)
	}
	defer socket.Release()

	front := gatewayFromEnvironment()
	if err := front.prepare(); err != nil {
		return err
	}
	settings.PublicURL = cmp.Or(settings.PublicURL, front.url)
	runtime, err := in.newRuntime(ctx, settings)
	if err != nil {
		return err
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return runtime.Serve(ctx, socket) })
	parts.Go(func() error {
		grace := time.Duration(settings.ShutdownGraceSeconds)*time.Second + gatewayExtraGrace
		return front.run(ctx, socket.Addr().String(), grace, in.Stderr)
	})
	parts.Go(func() error {
		err := front.await(ctx)
		if err == nil && front.console {
			err = in.offerClaim(ctx, runtime)
		}
		if err == nil {
			err = whenReady(ctx, settings)
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // cut short by the shutdown
		}
		return err
	})
	return errors.Join(parts.Wait(), runtime.Close())
}
