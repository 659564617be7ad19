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

// isSecure reports whether a URL is fit for codes and tokens: HTTPS, or HTTP that stays on the machine.
func isSecure(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return false
	}
	return u.Scheme == "https" || (u.Scheme == "http" && isLoopback(u))
}

func isLoopback(u *url.URL) bool { return egress.IsLoopback(strings.ToLower(u.Hostname())) }

// sameIssuer forgives a final slash, on which the two documents of real servers often differ.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// quoted makes a remote party's words safe to store and show.
func quoted(words string) string { return fmt.Sprintf("%q", text.Clip(words, 300)) }

// unusable reports a server or an issuer with which no sign-in can work as things stand.
func unusable(format string, args ...any) *fault.Error {
	return fault.New(fault.KindConflict, "oauth_failed", format, args...)
}

func unreachable(format string, args ...any) *fault.Error {
	return fault.New(fault.KindUnavailable, "oauth_unreachable", format, args...)
}

// explain turns a failed exchange with a party into a fault. It repeats an OAuth
// error, but never a whole reply, which might hold a secret.
func explain(party string, err error) *fault.Error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.Reword("%s: %s", party, known.Message)
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if status := refusal.Response.StatusCode; refusal.ErrorCode == "" || isPassing(status) {
			return unreachable("%s answered with the status %d", party, status)
		}
		return refused(party, refusal.ErrorCode, refusal.ErrorDescription)
	}
	if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return refused(party, refusal.ErrorCode, refusal.ErrorDescription)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return unreachable("%s did not answer in time", party)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return unreachable("%s cannot be reached: %s", party, text.Clip(failure.Err.Error(), 300))
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return unusable("%s sent more than %d bytes", party, maxDocumentBytes)
	}
	return unusable("%s gave no valid OAuth answer", party)
}

func refused(party, code, description string) *fault.Error {
	if description != "" {
		code += ": " + description
	}
	return unusable("%s refused with %s", party, quoted(code))
}

// isPassing reports whether a status may be different a moment later.
func isPassing(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// metadata is a document that discovery reads.
type metadata interface {
	oauthex.ProtectedResourceMetadata | oauthex.AuthServerMeta
}

// firstDocument returns the first valid document at one of the locations, or nil.
// A location that fails is an error only if none has it: some hosts answer every
// unknown path with a redirect, a 500 or their home page.
func firstDocument[Document metadata](ctx context.Context, client *http.Client, party string, locations []string, valid func(*Document) bool) (*Document, error) {
	var firstFailure error
	for _, location := range locations {
		body, err := fetch(ctx, client, location)
		if document := new(Document); err == nil && json.Unmarshal(body, document) == nil && valid(document) {
			return document, nil
		}
		if err != nil && firstFailure == nil {
			firstFailure = explain(party, err)
		}
	}
	return nil, firstFailure
}

// fetch returns nothing, and no error, if there is no such document.
func fetch(ctx context.Context, client *http.Client, location string) ([]byte, error) {
	if !isSecure(location) {
		return nil, unusable("%s is not an https:// URL", quoted(location))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case isPassing(response.StatusCode):
		return nil, unreachable("the answer had the status %d", response.StatusCode)
	case response.StatusCode != http.StatusOK:
		return nil, nil
	}
	return io.ReadAll(response.Body)
}
