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

// signIn goes the way of a client that has only an endpoint's URL, as far as that changes nothing.
func (p *prober) signIn(ctx context.Context, seen site) []Result {
	return []Result{p.judgeSignIn(ctx, seen).named("sign-in")}
}

func (p *prober) judgeSignIn(ctx context.Context, seen site) Result {
	switch seen[signInMetadata].status {
	case http.StatusOK:
	case http.StatusNotFound:
		return found(Pass, "off, so clients need keys")
	default:
		return found(Skip, "its metadata cannot be read")
	}
	var paths []string
	for _, path := range []string{mcpserver.Path, mcpserver.WorkspacePath} {
		endpoint := seen[path]
		if !endpoint.asksForToken() {
			continue
		}
		if !strings.Contains(endpoint.headers.Get("WWW-Authenticate"), oauth.DocumentPath(path)+`"`) {
			return found(Fail, "the challenge of %s does not say where to sign in", path).advise(advicePassHeaders).citing(endpoint)
		}
		paths = append(paths, path)
	}
	if len(paths) == 0 {
		return found(Warn, "OAuth is on, but there is no endpoint to sign in to").advise("Set GOCLAW_MCP_PUBLIC_ENABLED=1, or turn OAuth off.")
	}
	// Requests with nothing in them reach each handler, which refuses them.
	steps := []request{post(oauth.RegisterPath), post(oauth.TokenPath)}
	for _, path := range paths {
		steps = append(steps, get(oauth.DocumentPath(path)))
	}
	for _, a := range p.askAll(ctx, steps) {
		refused := a.status == http.StatusBadRequest && strings.Contains(string(a.content), `"error_description"`)
		described := a.status == http.StatusOK && strings.Contains(string(a.content), `"authorization_servers"`)
		if !refused && !described {
			return found(Fail, "%s is not answered by the runtime", a.target).advise(adviceOAuthPaths).citing(a)
		}
	}
	return found(Pass, "clients can register and sign in to %s", strings.Join(paths, " and "))
}
