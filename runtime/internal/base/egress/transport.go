package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const maxRedirects = 5

// newPool has no deadline for a reply, which a slow tool or a quiet stream may take.
func newPool(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:            dial,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConns:           512,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// Transport is for calls and streams that their context bounds. It follows
// redirects itself, so a layer above it that adds credentials never sees one,
// and cannot add them to a request for another origin.
func (g *Guard) Transport() http.RoundTripper {
	return following{&http.Client{Transport: g.pool, CheckRedirect: checkRedirect}}
}

// Client is for one exchange of documents: all of it within timeout, and a reply
// of at most maxBytes once decompressed. Reading more gives an *http.MaxBytesError.
func (g *Guard) Client(timeout time.Duration, maxBytes int64) *http.Client {
	return &http.Client{Transport: bounded{g.Transport(), maxBytes}, Timeout: timeout}
}

// CloseIdleConnections ends the connections that no request is using.
func (g *Guard) CloseIdleConnections() { g.pool.CloseIdleConnections() }

type following struct{ client *http.Client }

func (f following) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err // the caller's own client adds the URL
	}
	return response, err
}

// harmless are the only headers that follow a redirect to another origin. Any other may be a credential.
var harmless = []string{"Accept", "Accept-Encoding", "User-Agent"}

func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if err := checkForm(next.URL); err != nil {
		return badRedirect(next.URL, "which is not a plain HTTP URL")
	}
	elsewhere := func(r *http.Request) bool { return !SameOrigin(r.URL, first.URL) }
	crossed := elsewhere(next) || slices.ContainsFunc(via, elsewhere)
	switch {
	case len(via) > maxRedirects:
		return badRedirect(next.URL, "after too many other redirects")
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return badRedirect(next.URL, "which is not encrypted")
	case next.Method != first.Method, crossed && first.Method != http.MethodGet && first.Method != http.MethodHead:
		return badRedirect(next.URL, "where a "+first.Method+" is not repeated; if that is the right URL, use it")
	}
	next.Header.Del("Referer") // a query may hold a key
	for name := range next.Header {
		if crossed && !slices.Contains(harmless, name) {
			delete(next.Header, name)
		}
	}
	return nil
}

func badRedirect(to *url.URL, why string) error {
	shown := url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path}
	return fault.New(fault.KindInvalid, "redirect_refused", "the server redirects to %s, %s", text.Clip(shown.String(), 200), why)
}

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && portOf(a) == portOf(b)
}

type bounded struct {
	next     http.RoundTripper
	maxBytes int64
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, b.maxBytes)
	}
	return response, err
}
