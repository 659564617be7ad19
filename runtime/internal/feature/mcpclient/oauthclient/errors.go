package oauthclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// quoted truncates and quotes text from a server or an issuer, so that it is safe to store and show.
func quoted(s string) string { return fmt.Sprintf("%q", text.Truncate(s, 300)) }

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
		return f.WithMessage("%s: %s", subject, f.Message)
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
		return unreachable("%s cannot be reached: %s", subject, text.Truncate(urlErr.Err.Error(), 300))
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
