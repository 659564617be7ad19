package check

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

const (
	adviceGateway = "Send all traffic through dewee-gateway, or Caddy's dewee directive, and keep the runtime's port private."
	adviceMatcher = "A path matcher, such as Caddy's, tests a cleaned copy of the path and forwards the original. " + adviceGateway
	adviceBridge  = "Remove the route to " + mcpserver.BridgePath + ", which is for the local Claude CLI alone. " + adviceGateway
	adviceRewrite = "No more is exposed than by the exact path, since the gateway judges what it is handed. " +
		"To have these refused, turn off path normalisation in the proxy in front."
	adviceUnclear = "These prove nothing either way. Have whatever is in front let this check's requests through, and run it again."
)

// An outcome is what happened to a request that should have been blocked, from best to worst.
type outcome int

const (
	blocked    outcome = iota // by the gateway, or by a proxy in front of it
	redirected                // by a proxy in front of the gateway
	rewritten                 // into a routed path, by a proxy in front of the gateway
	unclear                   // no response, or an error from a proxy
	forwarded                 // to the runtime, which does not serve it
	served                    // by the runtime or by another server
)

func classify(e exchange) outcome {
	switch {
	case e.err != nil:
		return unclear
	case e.fromRuntime() && e.status == http.StatusNotFound:
		return forwarded
	case e.fromRuntime():
		return served
	case e.isRedirect():
		return redirected
	}
	switch e.status {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return blocked
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return unclear
	default:
		return served
	}
}

// exposure checks that requests for unrouted paths never reach the runtime. The runtime would
// refuse them too, so the check looks at who responded: the gateway's 404s have a "source" field.
func (c *checker) exposure(ctx context.Context, routes routeSet) []Result {
	origin := c.Origin.String()
	sets := parallelMap([][]string{
		append(slices.Clip(bridgeSpellings), origin+mcpserver.BridgePath),
		append(slices.Clip(endpointSpellings), origin+"/mcp/x/../server"),
		unroutedPaths,
	}, func(targets []string) []exchange {
		var requests []request
		for _, target := range targets {
			requests = append(requests, get(target), post(target))
		}
		return c.doAll(ctx, requests)
	})
	bridge, endpoint, unrouted := sets[0], sets[1], sets[2]

	// The runtime serves only the exact path, so a spelling that gets the endpoint's status was
	// rewritten on the way. A disabled endpoint gives the same 404 as any unknown path. A rewrite
	// is then inferred only if a gateway is present, since it would have refused the spelling.
	exact, gatewaySeen := routes[mcpserver.Path], slices.ContainsFunc(slices.Concat(sets...), exchange.fromGateway)
	classifyEndpoint := func(e exchange) outcome {
		if e.fromRuntime() && e.status == exact.status && (exact.asksForToken() || gatewaySeen) {
			return rewritten
		}
		return classify(e)
	}
	// Advise removing the bridge's route only if its exact path got through.
	bridgeAdvice := adviceMatcher
	if slices.ContainsFunc(bridge, func(e exchange) bool { return e.target == mcpserver.BridgePath && classify(e) >= forwarded }) {
		bridgeAdvice = adviceBridge
	}
	return []Result{
		reportWorst(bridge, classify, bridgeAdvice).named("bridge"),
		reportWorst(endpoint, classifyEndpoint, adviceMatcher).named("path spellings"),
		reportWorst(unrouted, classify, adviceGateway).named("unrouted paths"),
	}
}

// reportWorst reports the worst outcome among the exchanges.
func reportWorst(exchanges []exchange, classify func(exchange) outcome, advice string) Result {
	byOutcome, worst := map[outcome][]exchange{}, blocked
	for _, e := range exchanges {
		o := classify(e)
		byOutcome[o], worst = append(byOutcome[o], e), max(worst, o)
	}
	share := fmt.Sprintf("%d of %d requests", len(byOutcome[worst]), len(exchanges))
	var result Result
	switch worst {
	case blocked:
		return reportBlocked(exchanges)
	case redirected:
		result = resultf(Warn, "%s are redirected by something in front", share).advise(adviceRewrite)
	case rewritten:
		result = resultf(Warn, "%s are rewritten to a routed path by something in front", share).advise(adviceRewrite)
	case unclear:
		result = resultf(Fail, "%s got no clear answer", share).advise(adviceUnclear)
	case forwarded:
		result = resultf(Fail, "%s pass the edge and reach the runtime", share).advise(advice)
	case served:
		result = resultf(Fail, "%s are answered, where 404 is due", share).advise(advice)
	}
	return result.citing(byOutcome[worst]...)
}

func reportBlocked(exchanges []exchange) Result {
	notGateway := slices.DeleteFunc(slices.Clone(exchanges), exchange.fromGateway)
	switch len(notGateway) {
	case 0:
		return resultf(Pass, "all %d requests are refused by the gateway", len(exchanges))
	case len(exchanges):
		return resultf(Warn, "all %d requests are refused, but it cannot be told by whom", len(exchanges)).advise(advicePassAll)
	default:
		return resultf(Pass, "all %d requests are refused: %d by the gateway, the rest before it", len(exchanges), len(exchanges)-len(notGateway))
	}
}
