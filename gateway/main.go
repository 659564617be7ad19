// Dewee-gateway is the reverse proxy in front of a Dewee runtime: Caddy with the dewee handler and
// one embedded Caddyfile.
//
// With no arguments it serves, configured by the DEWEE_GATEWAY_* variables. It has no admin API,
// receives no secrets, and writes no files except a domain's certificates. With arguments it is
// Caddy's command line, plus the health and check commands.
package main

import (
	"fmt"
	"os"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/headers" // the Caddyfile's header directive
	_ "github.com/caddyserver/caddy/v2/modules/logging"           // and its log filter
	"github.com/spf13/cobra"

	_ "github.com/dewee-mcp/dewee/gateway/internal/configdir"
)

// version is set by the linker: -ldflags "-X main.version=v1.2.3".
var version = "dev"

const description = `The gateway of a Dewee instance, built on Caddy.

With no arguments it serves as the DEWEE_GATEWAY_* environment variables say.
Apart from health and check, the commands below are Caddy's own.`

func main() {
	if len(os.Args) == 1 {
		exitOnError(serve())
		return
	}

	caddy.CustomBinaryName = "dewee-gateway"
	caddy.CustomLongDescription = description
	caddy.CustomVersion = "dewee-gateway " + version + ", Caddy"
	addCommand("health", "Exits with 0 if the local gateway accepts connections", checkHealth)
	addCommand("check", "Exits with 0 if the DEWEE_GATEWAY_* variables are valid, and serves nothing", checkSettings)
	caddycmd.Main()
}

func addCommand(name, summary string, run func() error) {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  name,
		Short: summary,
		CobraFunc: func(cmd *cobra.Command) {
			cmd.Args = cobra.NoArgs
			cmd.Run = func(*cobra.Command, []string) { exitOnError(run()) }
		},
	})
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "dewee-gateway:", err)
		os.Exit(1)
	}
}
