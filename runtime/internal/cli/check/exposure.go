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

// A fate is what became of a request that should have gone nowhere.
type fate int

const (
	stopped    fate = iota // by the gateway, or before it
	redirected             // before the gateway
	rewritten              // into a routed path, before the gateway
	unclear                // no answer, or a proxy's own trouble
	forwarded              // to the runtime, which does not serve it
	answered               // by something that serves it
)

func fateOf(a answer) fate {
	switch {
	case a.err != nil:
		return unclear
	case a.fromRuntime() && a.status == http.StatusNotFound:
		return forwarded
	case a.fromRuntime():
		return answered
	case a.redirects():
		return redirected
	}
	switch a.status {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return stopped
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return unclear
	default:
		return answered
	}
}

// exposure checks that what is not routed ends at the edge. The runtime refuses
// the same paths, so it matters who answers: the gateway signs its 404s.
func (p *prober) exposure(ctx context.Context, seen site) []Result {
	absolute := p.Origin.String()
	sets := each([][]string{
		append(slices.Clip(bridgeSpellings), absolute+mcpserver.BridgePath),
		append(slices.Clip(endpointSpellings), absolute+"/mcp/x/../server"),
		unroutedPaths,
	}, func(targets []string) []answer {
		var requests []request
		for _, target := range targets {
			requests = append(requests, get(target), post(target))
		}
		return p.askAll(ctx, requests)
	})
	bridge, endpoint, unrouted := sets[0], sets[1], sets[2]

	// The runtime serves no other spelling, so one that gets the endpoint's answer
	// was rewritten on the way. While the endpoint is off that answer is the 404 of
	// any path, and only a gateway that would have refused the spelling shows it.
	exact, gatewaySeen := seen[mcpserver.Path], slices.ContainsFunc(slices.Concat(sets...), answer.fromGateway)
	endpointFate := func(a answer) fate {
		if a.fromRuntime() && a.status == exact.status && (exact.asksForToken() || gatewaySeen) {
			return rewritten
		}
		return fateOf(a)
	}
	// With no route to the bridge's own path, there is none to remove.
	bridgeAdvice := adviceMatcher
	if slices.ContainsFunc(bridge, func(a answer) bool { return a.target == mcpserver.BridgePath && fateOf(a) >= forwarded }) {
		bridgeAdvice = adviceBridge
	}
	return []Result{
		judge(bridge, fateOf, bridgeAdvice).named("bridge"),
		judge(endpoint, endpointFate, adviceMatcher).named("path spellings"),
		judge(unrouted, fateOf, adviceGateway).named("unrouted paths"),
	}
}

// judge reports the worst fate among the answers.
func judge(answers []answer, fateOf func(answer) fate, advice string) Result {
	byFate, worst := map[fate][]answer{}, stopped
	for _, a := range answers {
		f := fateOf(a)
		byFate[f], worst = append(byFate[f], a), max(worst, f)
	}
	share := fmt.Sprintf("%d of %d requests", len(byFate[worst]), len(answers))
	var result Result
	switch worst {
	case stopped:
		return refused(answers)
	case redirected:
		result = found(Warn, "%s are redirected by something in front", share).advise(adviceRewrite)
	case rewritten:
		result = found(Warn, "%s are rewritten to a routed path by something in front", share).advise(adviceRewrite)
	case unclear:
		result = found(Fail, "%s got no clear answer", share).advise(adviceUnclear)
	case forwarded:
		result = found(Fail, "%s pass the edge and reach the runtime", share).advise(advice)
	case answered:
		result = found(Fail, "%s are answered, where 404 is due", share).advise(advice)
	}
	return result.citing(byFate[worst]...)
}

func refused(answers []answer) Result {
	unsigned := slices.DeleteFunc(slices.Clone(answers), answer.fromGateway)
	switch len(unsigned) {
	case 0:
		return found(Pass, "all %d requests are refused by the gateway", len(answers))
	case len(answers):
		return found(Warn, "all %d requests are refused, but it cannot be told by whom", len(answers)).advise(advicePassAll)
	default:
		return found(Pass, "all %d requests are refused: %d by the gateway, the rest before it", len(answers), len(answers)-len(unsigned))
	}
}
