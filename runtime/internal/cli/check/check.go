// Package check examines an instance from outside, as its clients reach it.
//
// It guarantees that:
//   - every request goes to the one origin given, through no proxy, and no
//     redirect is followed;
//   - the token is sent only to the MCP endpoint, over verified HTTPS or to
//     loopback, at most three times, and only once if it is refused;
//   - nothing is changed, and no made-up credential is tried;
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

// The outcomes. Only Fail is a fault.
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
	// Evidence lists the requests that led to a warning or a failure, with their answers.
	Evidence []string `json:"evidence,omitempty"`
}

func found(status Status, format string, args ...any) Result {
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

func (r Result) citing(answers ...answer) Result {
	for _, a := range answers {
		r.Evidence = append(r.Evidence, a.method+" "+a.target+": "+a.String())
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
	// Origin is its scheme and host.
	Origin *url.URL
	// Token, if any, is a credential for the public endpoint.
	Token string
	// Agent is the agent to call with it, if not the default one.
	Agent string
	// Roots are the authorities to trust. Nil means the system's.
	Roots *x509.CertPool
	// Version is what the instance's traces show for this client.
	Version string

	dial func(ctx context.Context, network, address string) (net.Conn, error) // nil but in tests
}

// A group is checks that run beside the others, once the routed paths have answered.
type group func(context.Context, site) []Result

// Run checks the target. If nothing there answers as an instance does, the
// report ends with that.
func Run(ctx context.Context, target Target) Report {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	p := newProber(target)
	defer p.transport.CloseIdleConnections()

	checks, reached := p.connection(ctx)
	if reached {
		seen := p.survey(ctx)
		groups := each([]group{p.routes, p.signIn, p.exposure, p.browsers, p.session}, func(run group) []Result { return run(ctx, seen) })
		checks = append(checks, slices.Concat(groups...)...)
	}
	failed := slices.ContainsFunc(checks, func(r Result) bool { return r.Status == Fail })
	return Report{URL: target.Origin.String(), OK: !failed, Checks: checks}
}

// each does every input at once, and returns the outputs in the same order.
func each[In, Out any](inputs []In, do func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var running sync.WaitGroup
	for i, input := range inputs {
		running.Go(func() { outputs[i] = do(input) })
	}
	running.Wait()
	return outputs
}
