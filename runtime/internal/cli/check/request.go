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
	requestTimeout = 10 * time.Second
	maxInFlight    = 12
	maxAnswerBytes = 1 << 20
	maxQuoteBytes  = 200
)

var errTimeout = errors.New("timed out")

// A prober sends the requests of one run.
type prober struct {
	Target

	transport *http.Transport // used bare, so that no redirect is ever followed
	slots     chan struct{}
}

func newProber(target Target) *prober {
	return &prober{Target: target, slots: make(chan struct{}, maxInFlight), transport: &http.Transport{
		DialContext:            target.dial,
		TLSClientConfig:        &tls.Config{RootCAs: target.Roots},
		MaxIdleConnsPerHost:    maxInFlight,
		MaxResponseHeaderBytes: 64 << 10,
	}}
}

// A request is what to send. Its target goes on the wire byte for byte.
type request struct {
	method, target string
	header         http.Header
	body           []byte
}

func get(target string) request  { return request{method: http.MethodGet, target: target} }
func post(target string) request { return request{method: http.MethodPost, target: target} }

// An answer is what came back, or why nothing did.
type answer struct {
	request

	err     error
	status  int
	headers http.Header
	content []byte
	tls     *tls.ConnectionState
	problem problem
}

// problem is a refusal by either of Dewee's programs.
type problem struct {
	httpx.Problem

	Source string `json:"source"` // set by the gateway alone
}

func (a answer) fromGateway() bool { return a.problem.Source == "gateway" }
func (a answer) fromRuntime() bool { return a.problem.Code != "" && !a.fromGateway() }
func (a answer) redirects() bool   { return a.status/100 == 3 }

func (a answer) asksForToken() bool {
	return a.status == http.StatusUnauthorized && strings.HasPrefix(a.headers.Get("WWW-Authenticate"), "Bearer")
}

func (a answer) String() string {
	switch {
	case a.err != nil:
		return "no answer (" + quote(a.err.Error()) + ")"
	case a.redirects():
		return fmt.Sprintf("%d to %s", a.status, quote(a.headers.Get("Location")))
	case a.fromGateway():
		return fmt.Sprintf("%d from the gateway", a.status)
	case a.fromRuntime():
		return fmt.Sprintf("%d from the runtime", a.status)
	default:
		return fmt.Sprint(a.status)
	}
}

// quote bounds what a report repeats of a server's words.
func quote(theirs string) string { return text.Clip(theirs, maxQuoteBytes) }

// askAll sends the requests, a few at a time.
func (p *prober) askAll(ctx context.Context, requests []request) []answer {
	return each(requests, func(r request) answer {
		p.slots <- struct{}{}
		defer func() { <-p.slots }()
		return p.ask(ctx, r)
	})
}

// ask sends a request and reads its answer.
func (p *prober) ask(ctx context.Context, r request) answer {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errTimeout)
	defer cancel()
	response, err := p.open(ctx, r)
	if err != nil {
		return answer{request: r, err: err}
	}
	defer response.Body.Close()
	return read(r, response)
}

// open sends a request, and returns once the answer's headers have arrived.
func (p *prober) open(ctx context.Context, r request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, p.Origin.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	// net/http writes Opaque as it is, except that it puts the scheme before "//".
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
	out.Header.Set("User-Agent", clientName+"/"+p.Version)
	return p.transport.RoundTrip(out)
}

func read(r request, response *http.Response) answer {
	a := answer{request: r, status: response.StatusCode, headers: response.Header, tls: response.TLS}
	a.content, a.err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if json.Unmarshal(a.content, &a.problem) != nil {
		a.problem = problem{} // some other server's page
	}
	return a
}
