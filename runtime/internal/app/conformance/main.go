// Conformance is `dewee serve` with extra tools and resources that exist only
// for tests: those that the MCP conformance suite calls by name, and those that
// misbehave on purpose. It is never shipped.
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/dewee-mcp/dewee/runtime/internal/app"
	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

var toReaders = tool.Exposure{tool.Public: access.ToolsRead}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	settings, _, err := config.Load("")
	if err == nil {
		err = settings.Prepare()
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(settings.Host, strconv.Itoa(settings.Port)))
	if err != nil {
		return err
	}
	runtime, err := app.New(ctx, settings, app.Options{
		Version:   "test",
		Tools:     slices.Concat(suiteTools(), unrulyTools()),
		Resources: []tool.Resources{suiteResources()},
	})
	if err != nil {
		return err
	}
	return errors.Join(runtime.Serve(ctx, listener), runtime.Close())
}

func readSpec(name, description string) tool.Spec {
	return tool.Spec{Name: name, Title: name, Description: description, Exposure: toReaders, ReadOnly: true}
}
