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

// gatewayExtraGrace keeps the gateway up longer than the runtime, to forward the last responses.
const gatewayExtraGrace = 5 * time.Second

func (inv *invocation) up() *cobra.Command {
	var quick bool
	q := &quickstart{inv: inv}
	cmd := inv.command("up", "Run the gateway and the runtime together", func(ctx context.Context, _ []string) error {
		if !quick && q.notes == "" && q.docs == "" && q.examples == "" {
			return inv.runBoth(ctx, inv.announce)
		}
		if err := q.validate(inv.configPath); err != nil {
			return err
		}
		return inv.runBoth(ctx, q.run)
	})
	cmd.Flags().BoolVar(&quick, "quickstart", false, "keep a read-only key in the data directory, and print the commands that use it")
	cmd.Flags().StringVar(&q.notes, "notes", "", "keep this `folder` in sync with memory (implies --quickstart)")
	cmd.Flags().StringVar(&q.docs, "docs", "", "load Dewee's manual from this `folder`, until there are notes (implies --quickstart)")
	cmd.Flags().StringVar(&q.examples, "examples", "", "load the examples in this `folder` on the first start (implies --quickstart)")
	allowEmpty(cmd, "notes") // `make run` passes --notes "" when there are none
	return cmd
}

func (inv *invocation) announce(_ context.Context, settings config.Config) error {
	storage := settings.DataDir
	if settings.StorageBackend == config.Postgres {
		storage = "PostgreSQL"
	}
	inv.logf("Dewee is running at %s, with its data in %s.", settings.PublicURL, storage)
	if settings.Public.Enabled {
		inv.logf("MCP clients connect to %s%s.", settings.PublicURL, mcpserver.Path)
	} else {
		inv.logf(publicOffMessage)
	}
	return nil
}

// printClaimLink prints a new link for becoming the first owner, unless the instance has an owner.
func (inv *invocation) printClaimLink(ctx context.Context, runtime *app.App) error {
	link, err := runtime.ClaimLink(ctx)
	if errors.Is(err, account.ErrClaimed) {
		return nil
	}
	if err == nil {
		inv.logf("This instance has no owner yet. To claim it and open the dashboard, use this link within a day:")
		inv.logf("  %s", link.URL)
	}
	return err
}

// runBoth runs the runtime and the gateway until ctx ends or either of them stops. It calls
// whenReady once the gateway responds, and stops both if whenReady fails.
func (inv *invocation) runBoth(ctx context.Context, whenReady func(context.Context, config.Config) error) error {
	settings, err := inv.loadSettings()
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

	gw := gatewayFromEnvironment()
	if err := gw.prepare(); err != nil {
		return err
	}
	settings.PublicURL = cmp.Or(settings.PublicURL, gw.url)
	runtime, err := inv.newRuntime(ctx, settings)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return runtime.Serve(ctx, socket) })
	group.Go(func() error {
		grace := time.Duration(settings.ShutdownGraceSeconds)*time.Second + gatewayExtraGrace
		return gw.run(ctx, socket.Addr().String(), grace, inv.Stderr)
	})
	group.Go(func() error {
		err := gw.waitReady(ctx)
		if err == nil && gw.console {
			err = inv.printClaimLink(ctx, runtime)
		}
		if err == nil {
			err = whenReady(ctx, settings)
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // cut short by the shutdown
		}
		return err
	})
	return errors.Join(group.Wait(), runtime.Close())
}
