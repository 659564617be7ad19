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

const maxResponseBytes = 2 << 20

// Errors common to all providers. Each message is shown after the provider's name.
var (
	errTimeout     = errors.New("did not answer in time")
	errRateLimited = errors.New("is over its rate limit")
	errQuota       = errors.New("has used up its quota")
	errNotResults  = errors.New("sent a reply that is not search results")
)

type httpResponse struct {
	status int
	body   []byte
}

// fetch sends a request and reads the whole response. An HTTP error status is not an error here.
func fetch(ctx context.Context, client *http.Client, method, url string, header http.Header, body io.Reader) (httpResponse, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return httpResponse{}, errors.New("has a URL that cannot be used")
	}
	req.Header = header
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "Dewee")
	resp, err := client.Do(req)
	if err != nil {
		return httpResponse{}, describeNetworkError(ctx, err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes+1))
	switch {
	case err != nil:
		return httpResponse{}, describeNetworkError(ctx, err)
	case len(data) > maxResponseBytes:
		return httpResponse{}, fmt.Errorf("sent a reply of more than %d bytes", maxResponseBytes)
	}
	return httpResponse{resp.StatusCode, data}, nil
}

// describeNetworkError replaces err with a fixed message. The text of err may contain the URL,
// with the query and credentials, or bytes that the provider sent.
func describeNetworkError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errTimeout
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("has a host name that does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("has a TLS certificate that is not trusted")
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "dial" {
		return errors.New("could not be connected to")
	}
	return errors.New("did not complete the exchange")
}

// decode unmarshals a 200 response. For any other status it returns an error that describes the status.
func (r httpResponse) decode(into any) error {
	switch {
	case r.status == http.StatusTooManyRequests:
		return errRateLimited
	case r.status >= 300 && r.status < 400:
		return errors.New("answered with a redirect, which is never followed")
	case r.status != http.StatusOK:
		return fmt.Errorf("answered with HTTP %d", r.status)
	case text.MeasureJSON(r.body).Values > text.MaxJSONValues:
		return fmt.Errorf("sent a reply of more than %d names and values", text.MaxJSONValues)
	// Providers may truncate a snippet in the middle of a UTF-8 sequence.
	case json.Unmarshal(r.body, into, jsontext.AllowInvalidUTF8(true)) != nil:
		return errNotResults
	}
	return nil
}

func keyRejectedError(setting string) error { return errors.New("refused the key in " + setting) }

// resultJSON is a result in the format that Tavily and SearXNG share.
type resultJSON struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"content"`
}

func toResults(items []resultJSON) []Result {
	results := make([]Result, len(items))
	for i, item := range items {
		results[i] = Result(item)
	}
	return results
}
