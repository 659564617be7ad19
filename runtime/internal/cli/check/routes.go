package check

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/oauth"
)

const (
	metadataPath     = "/.well-known/oauth-protected-resource"
	resourceMetadata = metadataPath + mcpserver.Path
	signInMetadata   = oauth.MetadataPath
	apiPath          = "/v1/agents" // stands for all of /v1

	advicePassAll     = "Have whatever is in front pass every path to dewee-gateway, and its answers back, unchanged."
	advicePassHeaders = "Have the proxy in front pass headers on unchanged, in both directions."
)

// A routeSet maps each routed path to its response to a request with no token.
type routeSet map[string]exchange

func (c *checker) fetchRoutes(ctx context.Context) routeSet {
	routes := routeSet{}
	for _, e := range c.doAll(ctx, []request{
		post(mcpserver.Path), post(mcpserver.LegacyPath), post(mcpserver.WorkspacePath),
		get(resourceMetadata), get(signInMetadata), get("/"), get(apiPath),
	}) {
		routes[e.target] = e
	}
	return routes
}

// checkRoutes reports the state of each routed path.
func (c *checker) checkRoutes(_ context.Context, routes routeSet) []Result {
	return []Result{
		checkProtected(routes[mcpserver.Path]).named(mcpserver.Path),
		checkProtected(routes[mcpserver.LegacyPath]).named(mcpserver.LegacyPath),
		checkProtected(routes[mcpserver.WorkspacePath]).named(mcpserver.WorkspacePath),
		c.checkMetadata(routes[resourceMetadata], "resource", mcpserver.Path).named("resource metadata"),
		c.checkMetadata(routes[signInMetadata], "issuer", "").named("sign-in metadata"),
		checkConsole(routes["/"], routes[apiPath]).named("console"),
		checkDeprecation(routes[mcpserver.LegacyPath]).named("deprecation"),
	}
}

// checkProtected checks a path that should either be off or ask for a token.
func checkProtected(e exchange) Result {
	switch {
	case e.asksForToken():
		return resultf(Pass, "on, and asks for a token")
	case e.status == http.StatusUnauthorized && e.fromRuntime():
		return resultf(Fail, "401 without its WWW-Authenticate header").advise(advicePassHeaders)
	// The request has no Content-Type. The runtime answers that with 415 only after authenticating the caller.
	case e.status/100 == 2, e.status == http.StatusUnsupportedMediaType && e.fromRuntime():
		return resultf(Fail, "%v to a caller with no token", e).advise(
			"Something in front adds a credential, or answers in the runtime's place. " + advicePassAll)
	default:
		return checkDisabled(e)
	}
}

// checkDisabled checks a routed path that does not seem to be on. Only the runtime's 404 passes.
func checkDisabled(e exchange) Result {
	switch {
	case e.status == http.StatusNotFound && e.fromRuntime():
		return resultf(Pass, "off")
	case e.status == http.StatusNotFound:
		return resultf(Warn, "404, but not from the runtime, so turning it on may change nothing").advise(advicePassAll)
	case e.isRedirect():
		return resultf(Fail, "%v", e).advise("Remove the redirect: clients drop the body or the token when they follow one.")
	default:
		return resultf(Fail, "%v", e).advise(advicePassAll)
	}
}

// checkMetadata checks an OAuth metadata document. Clients require field to match the URL they use.
func (c *checker) checkMetadata(e exchange, field, path string) Result {
	var document map[string]any
	if e.status != http.StatusOK || json.Unmarshal(e.respBody, &document) != nil {
		return checkDisabled(e)
	}
	if got, _ := document[field].(string); got != c.Origin.String()+path {
		return resultf(Warn, "on, but its %s is %q", field, clip(got)).advise(c.advicePublicURL())
	}
	return resultf(Pass, "on")
}

func (c *checker) advicePublicURL() string {
	return "If clients use this address, set GOCLAW_PUBLIC_URL to " + c.Origin.String() + "."
}

func checkConsole(page, api exchange) Result {
	switch {
	case api.status == http.StatusNotFound && page.status == http.StatusNotFound:
		return resultf(Pass, "off")
	case api.status == http.StatusNotFound:
		return resultf(Pass, "the dashboard answers %v, and /v1 is off", page)
	case api.asksForToken():
		return resultf(Pass, "on, and /v1 asks for a token")
	case api.status/100 == 2 || api.fromRuntime() || api.err != nil:
		return checkProtected(api)
	default:
		// An operator may have put their own sign-in in front of the console.
		return resultf(Pass, "/v1 is kept by something in front, which answers %v", api)
	}
}

func checkDeprecation(legacy exchange) Result {
	switch link := strings.Join(legacy.respHeader.Values("Link"), ","); {
	case legacy.status != http.StatusUnauthorized:
		return resultf(Skip, "%s is not on", mcpserver.LegacyPath)
	case !strings.HasPrefix(legacy.respHeader.Get("Deprecation"), "@"):
		return resultf(Fail, "%s lacks its Deprecation header", mcpserver.LegacyPath).advise(advicePassHeaders)
	case !strings.Contains(link, "<"+mcpserver.Path+`>; rel="successor-version"`):
		return resultf(Fail, "%s lacks the Link header that names its successor", mcpserver.LegacyPath).advise(advicePassHeaders)
	default:
		return resultf(Pass, "%s names %s as its successor", mcpserver.LegacyPath, mcpserver.Path)
	}
}
