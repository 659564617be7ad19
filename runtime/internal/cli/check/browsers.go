package check

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

const (
	// foreignOrigin is under the reserved .invalid domain, so no instance should allow it.
	foreignOrigin = "https://dewee-check.invalid"
	allowOrigin   = "Access-Control-Allow-Origin"

	adviceCORS = "Remove the CORS headers from the proxy in front, and list the origins that need them in GOCLAW_ALLOWED_ORIGINS."
)

// browsers checks which web pages may call the instance.
func (c *checker) browsers(ctx context.Context, routes routeSet) []Result {
	return []Result{c.cors(ctx, routes).named("CORS"), c.publicURL(ctx, routes).named("public URL")}
}

func (r request) withOrigin(origin string) request {
	r.header = http.Header{"Origin": {origin}}
	if r.method == http.MethodOptions {
		r.header.Set("Access-Control-Request-Method", http.MethodPost)
		r.header.Set("Access-Control-Request-Headers", "authorization, content-type")
	}
	return r
}

func (c *checker) cors(ctx context.Context, routes routeSet) Result {
	var requests []request
	for _, path := range []string{mcpserver.Path, mcpserver.LegacyPath, mcpserver.WorkspacePath, apiPath} {
		plain, preflight := routes[path].request, request{method: http.MethodOptions, target: path}
		// Any page can make its origin "null", by using a sandboxed frame.
		requests = append(requests, plain.withOrigin(foreignOrigin), plain.withOrigin("null"), preflight.withOrigin(foreignOrigin))
	}
	var open, unchecked, failed []exchange
	for _, e := range c.doAll(ctx, requests) {
		switch allowed := e.respHeader.Get(allowOrigin); {
		case e.err != nil:
			failed = append(failed, e)
		case allowed == "*" || allowed == e.header.Get("Origin"):
			open = append(open, e)
		case e.asksForToken():
			unchecked = append(unchecked, e)
		}
	}
	switch {
	case len(open) > 0:
		return resultf(Fail, "any web page is let in (%s: %s)", allowOrigin, open[0].respHeader.Get(allowOrigin)).advise(adviceCORS).citing(open...)
	case len(unchecked) > 0:
		return resultf(Fail, "a strange Origin is not refused, so the runtime does not see that header").advise(advicePassHeaders).citing(unchecked...)
	case len(failed) > 0:
		return resultf(Fail, "%d of %d requests got no answer", len(failed), len(requests)).advise(adviceUnclear).citing(failed...)
	default:
		return resultf(Pass, "strange origins are not let in")
	}
}

// publicURL checks that the runtime's public URL is this origin. It sends the origin in an Origin
// header, because the runtime always allows its own public URL there.
func (c *checker) publicURL(ctx context.Context, routes routeSet) Result {
	for _, path := range []string{mcpserver.Path, mcpserver.WorkspacePath, apiPath} {
		if !routes[path].asksForToken() {
			continue
		}
		switch e := c.do(ctx, routes[path].withOrigin(c.Origin.String())); {
		case e.asksForToken():
			return resultf(Pass, "the runtime accepts this origin")
		case e.problem.Code == "origin_not_allowed":
			return resultf(Warn, "the runtime goes by another address, which its links and snippets will show").advise(c.advicePublicURL())
		default:
			return resultf(Warn, "a request from this origin got %v", e).advise(advicePassAll).citing(e)
		}
	}
	return resultf(Skip, "no route that checks origins is on")
}
