// Package connection keeps the connections to external MCP servers, over any transport
// and either era of the protocol. A connection is made on demand and serves one
// set of credentials. Whatever a server does costs a bounded time and memory and
// holds up no other, and a call that may have been carried out is never sent again.
package connection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// MaxMessageBytes bounds one message from a server.
const MaxMessageBytes = 16 << 20

// The codes of the faults that a server causes.
const (
	CodeUnavailable = "server_unavailable"
	CodeTimeout     = "server_timeout"
	CodeError       = "server_error"
	CodeBusy        = "too_many_connections"
)

const maxCauseBytes = 4 << 10

// Child is the transport to a stdio server. Start spawns the process, and Close
// ends it with all that it started. A request fails once the process has ended.
type Child interface {
	transport.Interface

	// Done is closed when the process has ended, and Err then says how.
	Done() <-chan struct{}
	Err() error
}

// Key names a connection. Calls share one only if their keys are equal.
type Key struct {
	Tenant, Server string
	// User and Channel are whose credentials it holds, besides the server's own.
	User, Channel string
	// Fingerprint changes with anything that calls for a new connection.
	Fingerprint string
}

// Target is a server, with the credentials to reach it.
type Target struct {
	Key

	// Version is that of the tenant's settings, when the target was made from them.
	Version int64
	Name    string
	Timeout time.Duration
	// Secrets are taken out of errors, in which servers like to repeat them.
	Secrets []string

	// Spawn is set for a stdio server, and the rest of this group for any other.
	Spawn  func() (Child, error)
	URL    string
	SSE    bool
	Header http.Header
	HTTP   func() http.RoundTripper

	// Listed, if set, is given each list of tools before any call relies on it.
	Listed func(context.Context, Listing) error
}

// WithTimeout gives work on the target its deadline, and the fault for missing it.
func (t *Target) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, t.Timeout, lateError{t})
}

// lateError becomes a fault only if it is needed, which keeps it off the path of a call.
type lateError struct{ target *Target }

func (e lateError) Error() string { return e.Unwrap().Error() }

func (e lateError) Unwrap() error {
	return fault.New(fault.KindUnavailable, CodeTimeout, "%s did not answer within %v", e.target.Name, e.target.Timeout)
}

// Mask stands where a secret was taken out.
const Mask = "[secret]"

// Masked returns a server's words without the secrets that it was given.
func (t *Target) Masked(words string) string {
	for _, secret := range t.Secrets {
		words = strings.ReplaceAll(words, secret, Mask)
	}
	return words
}

// fail makes a fault of words that may be the server's own.
func (t *Target) fail(kind fault.Kind, code, format string, args ...any) error {
	return t.reword(&fault.Error{Kind: kind, Code: code}, format, args...)
}

func (t *Target) reword(known *fault.Error, format string, args ...any) error {
	return known.Reword("%s %s", t.Name, text.Clip(t.Masked(fmt.Sprintf(format, args...)), maxCauseBytes))
}

func (t *Target) nonsense(format string, args ...any) error {
	return t.fail(fault.KindUnavailable, CodeError, format, args...)
}

// explain turns the failure of a transport into a fault.
func (t *Target) explain(doing string, err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		if t.Spawn == nil {
			return known.Reword("%s", t.Masked(known.Message))
		}
		return t.reword(known, "%s: %v", doing, known)
	}
	if errors.Is(err, transport.ErrAuthorizationRequired) {
		return t.fail(fault.KindUnavailable, CodeUnavailable, "refuses the API key that it was sent (HTTP 401)")
	}
	if errors.Is(err, transport.ErrMessageTooLarge) {
		return t.nonsense("sent a message of more than %d MiB", MaxMessageBytes>>20)
	}
	if errors.Is(err, ErrTooComplex) {
		return t.nonsense("sent %v", ErrTooComplex)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, whose query may hold a key
	} else if failure, ok := errors.AsType[*transport.Error](err); ok {
		err = failure.Err
	}
	return t.fail(fault.KindUnavailable, CodeUnavailable, "%s: %v", doing, err)
}
