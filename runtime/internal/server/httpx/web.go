// Package httpx holds the HTTP rules that every surface shares.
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

// Problem is the body of a refusal.
type Problem struct {
	Error string `json:"error"`
	Code  string `json:"code,omitempty"`
	// Message explains an Error that is only a code.
	Message string `json:"message,omitempty"`
}

// Refuse answers with a problem.
func Refuse(w http.ResponseWriter, status int, problem Problem) {
	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusServiceUnavailable {
		RetryAfter(w, time.Second)
	}
	w.WriteHeader(status)
	json.MarshalWrite(w, problem, jsontext.AllowInvalidUTF8(true)) //nolint:errcheck // only a client that has gone fails it
}

// Fail answers with a fault.
func Fail(w http.ResponseWriter, failure *fault.Error) {
	maps.Copy(w.Header(), Headers(failure))
	Refuse(w, Status(failure.Kind), Problem{Error: failure.Message, Code: failure.Code})
}

// NotFound is the answer for every path that is not served.
func NotFound(w http.ResponseWriter, _ *http.Request) {
	Refuse(w, http.StatusNotFound, Problem{Error: "not found", Code: "not_found"})
}

// RetryAfter tells the caller when to come back, in whole seconds.
func RetryAfter(w http.ResponseWriter, wait time.Duration) {
	maps.Copy(w.Header(), retryAfter(wait))
}

func retryAfter(wait time.Duration) http.Header {
	return http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(wait.Seconds())))}}
}

// Headers are those that go with a fault.
func Headers(failure *fault.Error) http.Header {
	if failure.RetryAfter <= 0 {
		return nil
	}
	return retryAfter(failure.RetryAfter)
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

// Status is the HTTP status for a kind of fault.
func Status(kind fault.Kind) int { return cmp.Or(statuses[kind], http.StatusInternalServerError) }

// Kind is the inverse of Status, for a client.
func Kind(status int) fault.Kind {
	for kind, candidate := range statuses {
		if candidate == status {
			return kind
		}
	}
	return fault.KindInternal
}

// Explain returns what the caller of a surface may be told about err, and logs
// what that hides, unless the caller has only gone away.
func Explain(ctx context.Context, logger *slog.Logger, surface string, err error) *fault.Error {
	told, expected := db.Explain(err)
	if !expected && !errors.Is(err, context.Canceled) {
		logger.ErrorContext(ctx, surface+" request failed", "error", err)
	}
	return told
}
