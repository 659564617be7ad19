package check

import (
	"context"
	"net/http"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/oauth"
)

const adviceOAuthPaths = "Have whatever is in front pass /oauth/ and /.well-known/ to dewee-gateway, with no sign-in of its own: " +
	"AI clients call them without a browser."

// signIn follows OAuth discovery from an endpoint's URL, as a client would, but registers nothing.
func (c *checker) signIn(ctx context.Context, routes routeSet) []Result {
	return []Result{c.checkSignIn(ctx, routes).named("sign-in")}
}

func (c *checker) checkSignIn(ctx context.Context, routes routeSet) Result {
	switch routes[signInMetadata].status {
	case http.StatusOK:
	case http.StatusNotFound:
		return resultf(Pass, "off, so clients need keys")
	default:
		return resultf(Skip, "its metadata cannot be read")
	}
	var paths []string
	for _, path := range []string{mcpserver.Path, mcpserver.WorkspacePath} {
		endpoint := routes[path]
		if !endpoint.asksForToken() {
			continue
		}
		if !strings.Contains(endpoint.respHeader.Get("WWW-Authenticate"), oauth.ResourceMetadataPath(path)+`"`) {
			return resultf(Fail, "the challenge of %s does not say where to sign in", path).advise(advicePassHeaders).citing(endpoint)
		}
		paths = append(paths, path)
	}
	if len(paths) == 0 {
		return resultf(Warn, "OAuth is on, but there is no endpoint to sign in to").advise("Set GOCLAW_MCP_PUBLIC_ENABLED=1, or turn OAuth off.")
	}
	// An empty POST shows that the handler is reachable: the handler refuses it with an OAuth error.
	steps := []request{post(oauth.RegisterPath), post(oauth.TokenPath)}
	for _, path := range paths {
		steps = append(steps, get(oauth.ResourceMetadataPath(path)))
	}
	for _, e := range c.doAll(ctx, steps) {
		refused := e.status == http.StatusBadRequest && strings.Contains(string(e.respBody), `"error_description"`)
		described := e.status == http.StatusOK && strings.Contains(string(e.respBody), `"authorization_servers"`)
		if !refused && !described {
			return resultf(Fail, "%s is not answered by the runtime", e.target).advise(adviceOAuthPaths).citing(e)
		}
	}
	return resultf(Pass, "clients can register and sign in to %s", strings.Join(paths, " and "))
}
