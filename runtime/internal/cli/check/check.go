// Package check examines an instance from outside, as its clients reach it.
//
// It guarantees that:
//   - every request goes directly to the given origin, without a proxy, and no
//     redirect is followed;
//   - the token is sent only to the MCP endpoint, over verified HTTPS or to
//     loopback, at most three times, and only once if it is refused;
//   - it changes nothing on the instance, and tries no made-up credential;
//   - a run is bounded in requests, bytes and time.
package check

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"
)

// runTimeout ends a run against a server that answers each request slowly.
const runTimeout = 30 * time.Second

// Status is the outcome of one check.
type Status string

// The statuses. Only Fail makes the whole run fail.
const (
	Pass Status = "pass"
	Warn Status = "warn"
	Fail Status = "fail"
	Skip Status = "skip"
)

// Result is what one check found.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Advice says what to change. Every warning and failure has it.
	Advice string `json:"advice,omitempty"`
	// Evidence lists the requests that led to a warning or a failure, with their responses.
	Evidence []string `json:"evidence,omitempty"`
}

func resultf(status Status, format string, args ...any) Result {
	return Result{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (r Result) named(name string) Result {
	r.Name = name
	return r
}

func (r Result) advise(advice string) Result {
	r.Advice = advice
	return r
}

func (r Result) citing(exchanges ...exchange) Result {
	for _, e := range exchanges {
		r.Evidence = append(r.Evidence, e.method+" "+e.target+": "+e.String())
	}
	return r
}

// Report is the results of a run, always in the same order.
type Report struct {
	URL    string   `json:"url"`
	OK     bool     `json:"ok"` // no check failed
	Checks []Result `json:"checks"`
}

// Target is an instance to check.
type Target struct {
	// Origin is the instance's scheme and host.
	Origin *url.URL
	// Token, if any, is a credential for the public endpoint.
	Token string
	// Agent is the key of the agent to call. Empty means the default agent.
	Agent string
	// Roots are the certificate authorities to trust. Nil means the system's.
	Roots *x509.CertPool
	// Version is the client version to send, which the instance's traces show.
	Version string

	dial func(ctx context.Context, network, address string) (net.Conn, error) // set only in tests
}

// A checkGroup runs related checks. The groups run concurrently, after fetchRoutes.
type checkGroup func(context.Context, routeSet) []Result

// Run checks the target. It stops early if /health does not respond as Dewee does.
func Run(ctx context.Context, target Target) Report {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	c := newChecker(target)
	defer c.transport.CloseIdleConnections()

	checks, reached := c.connection(ctx)
	if reached {
		routes := c.fetchRoutes(ctx)
		groups := []checkGroup{c.checkRoutes, c.signIn, c.exposure, c.browsers, c.session}
		results := parallelMap(groups, func(run checkGroup) []Result { return run(ctx, routes) })
		checks = append(checks, slices.Concat(results...)...)
	}
	failed := slices.ContainsFunc(checks, func(r Result) bool { return r.Status == Fail })
	return Report{URL: target.Origin.String(), OK: !failed, Checks: checks}
}

// parallelMap calls fn on every input concurrently, and returns the outputs in input order.
func parallelMap[In, Out any](inputs []In, fn func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var wg sync.WaitGroup
	for i, input := range inputs {
		wg.Go(func() { outputs[i] = fn(input) })
	}
	wg.Wait()
	return outputs
}
