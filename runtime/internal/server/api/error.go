package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// Error is the body of every failure.
type Error struct {
	Message string `json:"error" doc:"A sentence for people."`
	Code    string `json:"code" doc:"A snake_case word for programs."`

	status  int
	headers http.Header
}

func (e *Error) Error() string { return e.Message }

// GetStatus implements huma.StatusError.
func (e *Error) GetStatus() int { return e.status }

// GetHeaders implements huma.HeadersError.
func (e *Error) GetHeaders() http.Header { return e.headers }

func newError(told *fault.Error) *Error {
	return &Error{Message: strings.ToValidUTF8(told.Message, "?"), Code: told.Code, status: httpx.Status(told.Kind), headers: httpx.Headers(told)}
}

// huma takes these two settings only as variables.
func init() {
	huma.NewError = requestError
	// Otherwise "User_ID" would pass as user_id, and then be skipped by the decoder.
	huma.ValidateStrictCasing = true
}

var errNotJSON = fault.New(fault.KindUnsupported, "unsupported_media_type", "send Content-Type: application/json")

// requestError describes a request whose path or query did not fit its route.
func requestError(status int, summary string, causes ...error) huma.StatusError {
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	return &Error{Message: cmp.Or(describeProblems(causes), summary), Code: "invalid_input", status: status}
}

var plainerProblems = map[string]string{"expected length >= 1": "it is empty, perhaps from a variable that is not set"}

// describeProblems names the places of the first problems, and never their values, which may be secrets.
func describeProblems(causes []error) string {
	const maxProblems, maxBytes = 50, 2000
	var problems []string
	for _, cause := range causes[:min(len(causes), maxProblems)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok && detail.Location != "" {
			problems = append(problems, detail.Location+": "+cmp.Or(plainerProblems[detail.Message], detail.Message))
		}
	}
	return text.Clip(strings.Join(problems, "; "), maxBytes)
}
