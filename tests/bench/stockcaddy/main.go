// Stockcaddy is Caddy's own command line with its reverse proxy and nothing of
// Dewee's. The benchmark puts it in front of the baselines.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy" // the reverse_proxy directive
)

func main() { caddycmd.Main() }
