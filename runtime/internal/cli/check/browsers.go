package check

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

const (
	// strangeOrigin is a name that can belong to nobody, so no instance lists it.
	strangeOrigin = "https://dewee-check.invalid"
	allowOrigin   = "Access-Control-Allow-Origin"

	adviceCORS = "Remove the CORS headers from the proxy in front, and list the origins that need them in GOCLAW_ALLOWED_ORIGINS."
)

// browsers checks which web pages may call the instance.
func (p *prober) browsers(ctx context.Context, seen site) []Result {
	return []Result{p.cors(ctx, seen).named("CORS"), p.publicURL(ctx, seen).named("public URL")}
}

func (r request) from(origin string) request {
	r.header = http.Header{"Origin": {origin}}
	if r.method == http.MethodOptions {
		r.header.Set("Access-Control-Request-Method", http.MethodPost)
		r.header.Set("Access-Control-Request-Headers", "authorization, content-type")
	}
	return r
}

func (p *prober) cors(ctx context.Context, seen site) Result {
	var requests []request
	for _, path := range []string{mcpserver.Path, mcpserver.LegacyPath, mcpserver.WorkspacePath, apiPath} {
		plain, preflight := seen[path].request, request{method: http.MethodOptions, target: path}
		// Any page can make its origin "null", by using a sandboxed frame.
		requests = append(requests, plain.from(strangeOrigin), plain.from("null"), preflight.from(strangeOrigin))
	}
	var open, unchecked, silent []answer
	for _, a := range p.askAll(ctx, requests) {
		switch allowed := a.headers.Get(allowOrigin); {
		case a.err != nil:
			silent = append(silent, a)
		case allowed == "*" || allowed == a.header.Get("Origin"):
			open = append(open, a)
		case a.asksForToken():
			unchecked = append(unchecked, a)
		}
	}
	switch {
	case len(open) > 0:
		return found(Fail, "any web page is let in (%s: %s)", allowOrigin, open[0].headers.Get(allowOrigin)).advise(adviceCORS).citing(open...)
	case len(unchecked) > 0:
		return found(Fail, "a strange Origin is not refused, so the runtime does not see that header").advise(advicePassHeaders).citing(unchecked...)
	case len(silent) > 0:
		return found(Fail, "%d of %d requests got no answer", len(silent), len(requests)).advise(adviceUnclear).citing(silent...)
	default:
		return found(Pass, "strange origins are not let in")
	}
}

// publicURL relies on the runtime always allowing the origin that it takes for its own.
func (p *prober) publicURL(ctx context.Context, seen site) Result {
	for _, path := range []string{mcpserver.Path, mcpserver.WorkspacePath, apiPath} {
		if !seen[path].asksForToken() {
			continue
		}
		switch a := p.ask(ctx, seen[path].from(p.Origin.String())); {
		case a.asksForToken():
			return found(Pass, "the runtime accepts this origin")
		case a.problem.Code == "origin_not_allowed":
			return found(Warn, "the runtime goes by another address, which its links and snippets will show").advise(p.advicePublicURL())
		default:
			return found(Warn, "a request from this origin got %v", a).advise(advicePassAll).citing(a)
		}
	}
	return found(Skip, "no route that checks origins is on")
}
