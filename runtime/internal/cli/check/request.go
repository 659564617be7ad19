package check

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	requestTimeout   = 10 * time.Second
	maxInFlight      = 12
	maxResponseBytes = 1 << 20
	maxClipBytes     = 200
)

var errTimeout = errors.New("timed out")

// A checker sends the requests of one run.
type checker struct {
	Target

	transport *http.Transport // used without an http.Client, so that no redirect is followed
	slots     chan struct{}
}

func newChecker(target Target) *checker {
	return &checker{Target: target, slots: make(chan struct{}, maxInFlight), transport: &http.Transport{
		DialContext:            target.dial,
		TLSClientConfig:        &tls.Config{RootCAs: target.Roots},
		MaxIdleConnsPerHost:    maxInFlight,
		MaxResponseHeaderBytes: 64 << 10,
	}}
}

// A request is an HTTP request whose target is sent byte for byte, without normalisation.
type request struct {
	method, target string
	header         http.Header
	body           []byte
}

func get(target string) request  { return request{method: http.MethodGet, target: target} }
func post(target string) request { return request{method: http.MethodPost, target: target} }

// An exchange is a request with its response, or with the error that prevented one.
type exchange struct {
	request

	err        error
	status     int
	respHeader http.Header
	respBody   []byte
	tls        *tls.ConnectionState
	problem    problem
}

// problem is the JSON error body that the runtime and the gateway both use.
type problem struct {
	httpx.Problem

	Source string `json:"source"` // set only by the gateway
}

func (e exchange) fromGateway() bool { return e.problem.Source == "gateway" }
func (e exchange) fromRuntime() bool { return e.problem.Code != "" && !e.fromGateway() }
func (e exchange) isRedirect() bool  { return e.status/100 == 3 }

func (e exchange) asksForToken() bool {
	return e.status == http.StatusUnauthorized && strings.HasPrefix(e.respHeader.Get("WWW-Authenticate"), "Bearer")
}

func (e exchange) String() string {
	switch {
	case e.err != nil:
		return "no answer (" + clip(e.err.Error()) + ")"
	case e.isRedirect():
		return fmt.Sprintf("%d to %s", e.status, clip(e.respHeader.Get("Location")))
	case e.fromGateway():
		return fmt.Sprintf("%d from the gateway", e.status)
	case e.fromRuntime():
		return fmt.Sprintf("%d from the runtime", e.status)
	default:
		return fmt.Sprint(e.status)
	}
}

// clip truncates text from the server before it goes into a report.
func clip(s string) string { return text.Truncate(s, maxClipBytes) }

// doAll sends the requests concurrently. All its calls in a run share one limit of maxInFlight.
func (c *checker) doAll(ctx context.Context, requests []request) []exchange {
	return parallelMap(requests, func(r request) exchange {
		c.slots <- struct{}{}
		defer func() { <-c.slots }()
		return c.do(ctx, r)
	})
}

// do sends a request and reads its response.
func (c *checker) do(ctx context.Context, r request) exchange {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errTimeout)
	defer cancel()
	resp, err := c.send(ctx, r)
	if err != nil {
		return exchange{request: r, err: err}
	}
	defer resp.Body.Close()
	return readExchange(r, resp)
}

// send sends a request and returns as soon as the response headers arrive.
func (c *checker) send(ctx context.Context, r request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, c.Origin.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	// net/http sends Opaque unchanged, unless it starts with "//": then it prepends the scheme.
	if strings.HasPrefix(r.target, "//") {
		out.URL.RawPath = r.target
		if out.URL.Path, err = url.PathUnescape(r.target); err != nil {
			return nil, err
		}
	} else {
		out.URL.Opaque = r.target
	}
	if r.header != nil {
		out.Header = r.header.Clone()
	}
	out.Header.Set("User-Agent", clientName+"/"+c.Version)
	return c.transport.RoundTrip(out)
}

func readExchange(r request, resp *http.Response) exchange {
	e := exchange{request: r, status: resp.StatusCode, respHeader: resp.Header, tls: resp.TLS}
	e.respBody, e.err = io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if json.Unmarshal(e.respBody, &e.problem) != nil {
		e.problem = problem{} // not one of Dewee's error bodies
	}
	return e
}
