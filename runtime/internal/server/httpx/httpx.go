// Package httpx holds the HTTP helpers and middleware that all endpoints share.
package httpx

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Problem is the JSON body of an error response.
type Problem struct {
	Error string `json:"error"`
	Code  string `json:"code,omitempty"`
	// Message is set when Error holds only a code, and explains it.
	Message string `json:"message,omitempty"`
}

// WriteProblem writes an error response.
func WriteProblem(w http.ResponseWriter, status int, problem Problem) {
	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusServiceUnavailable {
		RetryAfter(w, time.Second)
	}
	w.WriteHeader(status)
	json.MarshalWrite(w, problem, jsontext.AllowInvalidUTF8(true)) //nolint:errcheck // fails only if the client has gone
}

// WriteFault writes the error response for a fault.
func WriteFault(w http.ResponseWriter, f *fault.Error) {
	maps.Copy(w.Header(), FaultHeaders(f))
	WriteProblem(w, Status(f.Kind), Problem{Error: f.Message, Code: f.Code})
}

// NotFound is the handler for unknown paths.
func NotFound(w http.ResponseWriter, _ *http.Request) {
	WriteProblem(w, http.StatusNotFound, Problem{Error: "not found", Code: "not_found"})
}

// RetryAfter sets the Retry-After header, rounded up to whole seconds.
func RetryAfter(w http.ResponseWriter, wait time.Duration) {
	maps.Copy(w.Header(), retryAfter(wait))
}

func retryAfter(wait time.Duration) http.Header {
	return http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(wait.Seconds())))}}
}

// FaultHeaders returns the response headers for a fault.
func FaultHeaders(f *fault.Error) http.Header {
	if f.RetryAfter <= 0 {
		return nil
	}
	return retryAfter(f.RetryAfter)
}

var statuses = map[fault.Kind]int{
	fault.KindInvalid:         http.StatusBadRequest,
	fault.KindUnauthenticated: http.StatusUnauthorized,
	fault.KindForbidden:       http.StatusForbidden,
	fault.KindNotFound:        http.StatusNotFound,
	fault.KindTooSlow:         http.StatusRequestTimeout,
	fault.KindConflict:        http.StatusConflict,
	fault.KindTooLarge:        http.StatusRequestEntityTooLarge,
	fault.KindUnsupported:     http.StatusUnsupportedMediaType,
	fault.KindRateLimited:     http.StatusTooManyRequests,
	fault.KindUnavailable:     http.StatusServiceUnavailable,
}

// Status returns the HTTP status for a kind of fault.
func Status(kind fault.Kind) int { return cmp.Or(statuses[kind], http.StatusInternalServerError) }

// Kind is the inverse of Status, for use by clients.
func Kind(status int) fault.Kind {
	for kind, candidate := range statuses {
		if candidate == status {
			return kind
		}
	}
	return fault.KindInternal
}

// ToFault converts err to a fault that is safe to show the client. It logs an unexpected error,
// whose details the fault hides, unless the request was merely cancelled.
func ToFault(ctx context.Context, logger *slog.Logger, surface string, err error) *fault.Error {
	f, expected := db.ToFault(err)
	if !expected && !errors.Is(err, context.Canceled) {
		logger.ErrorContext(ctx, surface+" request failed", "error", err)
	}
	return f
}
