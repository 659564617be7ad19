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
	endpointMetadata = metadataPath + mcpserver.Path
	signInMetadata   = oauth.MetadataPath
	apiPath          = "/v1/agents" // stands for all of /v1

	advicePassAll     = "Have whatever is in front pass every path to dewee-gateway, and its answers back, unchanged."
	advicePassHeaders = "Have the proxy in front pass headers on unchanged, in both directions."
)

// A site is the answer of each routed path to a caller with no token.
type site map[string]answer

func (p *prober) survey(ctx context.Context) site {
	seen := site{}
	for _, a := range p.askAll(ctx, []request{
		post(mcpserver.Path), post(mcpserver.LegacyPath), post(mcpserver.WorkspacePath),
		get(endpointMetadata), get(signInMetadata), get("/"), get(apiPath),
	}) {
		seen[a.target] = a
	}
	return seen
}

// routes gives the state of each routed path.
func (p *prober) routes(_ context.Context, seen site) []Result {
	return []Result{
		guarded(seen[mcpserver.Path]).named(mcpserver.Path),
		guarded(seen[mcpserver.LegacyPath]).named(mcpserver.LegacyPath),
		guarded(seen[mcpserver.WorkspacePath]).named(mcpserver.WorkspacePath),
		p.metadata(seen[endpointMetadata], "resource", mcpserver.Path).named("resource metadata"),
		p.metadata(seen[signInMetadata], "issuer", "").named("sign-in metadata"),
		console(seen["/"], seen[apiPath]).named("console"),
		deprecation(seen[mcpserver.LegacyPath]).named("deprecation"),
	}
}

// guarded judges a path that is either off or wants a token.
func guarded(a answer) Result {
	switch {
	case a.asksForToken():
		return found(Pass, "on, and asks for a token")
	case a.status == http.StatusUnauthorized && a.fromRuntime():
		return found(Fail, "401 without its WWW-Authenticate header").advise(advicePassHeaders)
	// The runtime finds fault with our empty body only once it has admitted the caller.
	case a.status/100 == 2, a.status == http.StatusUnsupportedMediaType && a.fromRuntime():
		return found(Fail, "%v to a caller with no token", a).advise(
			"Something in front adds a credential, or answers in the runtime's place. " + advicePassAll)
	default:
		return absent(a)
	}
}

// absent judges a routed path that did not answer as one that is on.
func absent(a answer) Result {
	switch {
	case a.status == http.StatusNotFound && a.fromRuntime():
		return found(Pass, "off")
	case a.status == http.StatusNotFound:
		return found(Warn, "404, but not from the runtime, so turning it on may change nothing").advise(advicePassAll)
	case a.redirects():
		return found(Fail, "%v", a).advise("Remove the redirect: clients drop the body or the token when they follow one.")
	default:
		return found(Fail, "%v", a).advise(advicePassAll)
	}
}

// metadata judges an OAuth document, one field of which clients compare with their URL.
func (p *prober) metadata(a answer, field, path string) Result {
	var document map[string]any
	if a.status != http.StatusOK || json.Unmarshal(a.content, &document) != nil {
		return absent(a)
	}
	if named, _ := document[field].(string); named != p.Origin.String()+path {
		return found(Warn, "on, but its %s is %q", field, quote(named)).advise(p.advicePublicURL())
	}
	return found(Pass, "on")
}

func (p *prober) advicePublicURL() string {
	return "If clients use this address, set GOCLAW_PUBLIC_URL to " + p.Origin.String() + "."
}

func console(page, api answer) Result {
	switch {
	case api.status == http.StatusNotFound && page.status == http.StatusNotFound:
		return found(Pass, "off")
	case api.status == http.StatusNotFound:
		return found(Pass, "the dashboard answers %v, and /v1 is off", page)
	case api.asksForToken():
		return found(Pass, "on, and /v1 asks for a token")
	case api.status/100 == 2 || api.fromRuntime() || api.err != nil:
		return guarded(api)
	default:
		// An operator may well put a sign-in of their own before the console.
		return found(Pass, "/v1 is kept by something in front, which answers %v", api)
	}
}

func deprecation(legacy answer) Result {
	switch link := strings.Join(legacy.headers.Values("Link"), ","); {
	case legacy.status != http.StatusUnauthorized:
		return found(Skip, "%s is not on", mcpserver.LegacyPath)
	case !strings.HasPrefix(legacy.headers.Get("Deprecation"), "@"):
		return found(Fail, "%s lacks its Deprecation header", mcpserver.LegacyPath).advise(advicePassHeaders)
	case !strings.Contains(link, "<"+mcpserver.Path+`>; rel="successor-version"`):
		return found(Fail, "%s lacks the Link header that names its successor", mcpserver.LegacyPath).advise(advicePassHeaders)
	default:
		return found(Pass, "%s names %s as its successor", mcpserver.LegacyPath, mcpserver.Path)
	}
}
