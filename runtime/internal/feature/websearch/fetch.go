package websearch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const maxReplyBytes = 2 << 20

// Failures that any provider may have. Each follows the provider's name.
var (
	errTimeout     = errors.New("did not answer in time")
	errRateLimited = errors.New("is over its rate limit")
	errQuota       = errors.New("has used up its quota")
	errNotResults  = errors.New("sent a reply that is not search results")
)

// A reply is what a provider sent.
type reply struct {
	status int
	body   []byte
}

// fetch sends a request and reads the reply, whatever its status.
func fetch(ctx context.Context, client *http.Client, method, url string, header http.Header, body io.Reader) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return reply{}, errors.New("has a URL that cannot be used")
	}
	request.Header = header
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "Dewee")
	response, err := client.Do(request)
	if err != nil {
		return reply{}, unreachable(ctx, err)
	}
	defer response.Body.Close()
	read, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return reply{}, unreachable(ctx, err)
	case len(read) > maxReplyBytes:
		return reply{}, fmt.Errorf("sent a reply of more than %d bytes", maxReplyBytes)
	}
	return reply{response.StatusCode, read}, nil
}

// unreachable says what went wrong in its own words: those of err may hold the
// URL, with the query and credentials, or bytes that the provider sent.
func unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errTimeout
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("has a host name that does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("has a TLS certificate that is not trusted")
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return errors.New("could not be connected to")
	}
	return errors.New("did not complete the exchange")
}

// decode reads a successful reply, and explains any other by its status.
func (r reply) decode(into any) error {
	switch {
	case r.status == http.StatusTooManyRequests:
		return errRateLimited
	case r.status >= 300 && r.status < 400:
		return errors.New("answered with a redirect, which is never followed")
	case r.status != http.StatusOK:
		return fmt.Errorf("answered with HTTP %d", r.status)
	case text.ShapeOf(r.body).Values > text.MaxJSONValues:
		return fmt.Errorf("sent a reply of more than %d names and values", text.MaxJSONValues)
	// Providers cut snippets anywhere, even through a character.
	case json.Unmarshal(r.body, into, jsontext.AllowInvalidUTF8(true)) != nil:
		return errNotResults
	}
	return nil
}

func refusedKey(setting string) error { return errors.New("refused the key in " + setting) }

// A page is a result as Tavily and SearXNG write it.
type page struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"content"`
}

func resultsOf(pages []page) []Result {
	results := make([]Result, len(pages))
	for i, p := range pages {
		results[i] = Result(p)
	}
	return results
}
