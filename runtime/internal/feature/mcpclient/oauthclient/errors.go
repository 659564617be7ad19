package oauthclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// isSecure reports whether codes and tokens may be sent to a URL: it is HTTPS, or HTTP on loopback.
func isSecure(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return false
	}
	return u.Scheme == "https" || (u.Scheme == "http" && isLoopback(u))
}

func isLoopback(u *url.URL) bool { return egress.IsLoopback(strings.ToLower(u.Hostname())) }

// sameIssuer ignores a trailing slash, on which real servers and their issuers often disagree.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// quoted truncates and quotes text from a server or an issuer, so that it is safe to store and show.
func quoted(s string) string { return fmt.Sprintf("%q", text.Clip(s, 300)) }

// oauthFailed returns the fault for a problem with a server or an issuer that a retry will not fix.
func oauthFailed(format string, args ...any) *fault.Error {
	return fault.New(fault.KindConflict, "oauth_failed", format, args...)
}

func unreachable(format string, args ...any) *fault.Error {
	return fault.New(fault.KindUnavailable, "oauth_unreachable", format, args...)
}

// toFault converts the error of a request to a fault, whose message starts with subject. It quotes
// an OAuth error's code and description, but never a whole response, which might contain a secret.
func toFault(subject string, err error) *fault.Error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Reword("%s: %s", subject, f.Message)
	}
	if oauthErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if status := oauthErr.Response.StatusCode; oauthErr.ErrorCode == "" || isTransient(status) {
			return unreachable("%s answered with the status %d", subject, status)
		}
		return oauthError(subject, oauthErr.ErrorCode, oauthErr.ErrorDescription)
	}
	if oauthErr, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return oauthError(subject, oauthErr.ErrorCode, oauthErr.ErrorDescription)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return unreachable("%s did not answer in time", subject)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return unreachable("%s cannot be reached: %s", subject, text.Clip(urlErr.Err.Error(), 300))
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return oauthFailed("%s sent more than %d bytes", subject, maxDocumentBytes)
	}
	return oauthFailed("%s gave no valid OAuth answer", subject)
}

func oauthError(subject, code, description string) *fault.Error {
	if description != "" {
		code += ": " + description
	}
	return oauthFailed("%s refused with %s", subject, quoted(code))
}

func isTransient(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

type metadataDocument interface {
	oauthex.ProtectedResourceMetadata | oauthex.AuthServerMeta
}

// fetchFirstValid returns the first valid document among the locations, or nil. It reports a failed
// fetch only if no location has the document, because some hosts answer every unknown path with a
// redirect, a 500 or their home page.
func fetchFirstValid[Document metadataDocument](ctx context.Context, client *http.Client, subject string, locations []string, valid func(*Document) bool) (*Document, error) {
	var firstErr error
	for _, location := range locations {
		body, err := fetch(ctx, client, location)
		if document := new(Document); err == nil && json.Unmarshal(body, document) == nil && valid(document) {
			return document, nil
		}
		if err != nil && firstErr == nil {
			firstErr = toFault(subject, err)
		}
	}
	return nil, firstErr
}

// fetch returns nil, nil if there is no document at the location.
func fetch(ctx context.Context, client *http.Client, location string) ([]byte, error) {
	if !isSecure(location) {
		return nil, oauthFailed("%s is not an https:// URL", quoted(location))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch {
	case isTransient(resp.StatusCode):
		return nil, unreachable("the answer had the status %d", resp.StatusCode)
	case resp.StatusCode != http.StatusOK:
		return nil, nil
	}
	return io.ReadAll(resp.Body)
}
