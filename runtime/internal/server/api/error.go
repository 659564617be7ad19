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

// Error is the body of every error response.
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

func newError(failure *fault.Error) *Error {
	return &Error{Message: strings.ToValidUTF8(failure.Message, "?"), Code: failure.Code, status: httpx.Status(failure.Kind), headers: httpx.FaultHeaders(failure)}
}

// huma offers these two settings only as package variables.
func init() {
	huma.NewError = requestError
	// Otherwise "User_ID" would pass validation as user_id, and the decoder would then ignore it.
	huma.ValidateStrictCasing = true
}

var errNotJSON = fault.New(fault.KindUnsupported, "unsupported_media_type", "send Content-Type: application/json")

// requestError builds the error for a request whose path or query parameters are invalid.
func requestError(status int, summary string, causes ...error) huma.StatusError {
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	return &Error{Message: cmp.Or(formatProblems(causes), summary), Code: "invalid_input", status: status}
}

var clearerMessages = map[string]string{"expected length >= 1": "it is empty, perhaps from a variable that is not set"}

// formatProblems lists the first few validation errors, each with its location. It never includes
// the offending values, which may be secrets.
func formatProblems(causes []error) string {
	const maxProblems, maxBytes = 50, 2000
	var problems []string
	for _, cause := range causes[:min(len(causes), maxProblems)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok && detail.Location != "" {
			problems = append(problems, detail.Location+": "+cmp.Or(clearerMessages[detail.Message], detail.Message))
		}
	}
	return text.Truncate(strings.Join(problems, "; "), maxBytes)
}
