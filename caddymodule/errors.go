package caddymodule

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// An errorResponse is an error from the gateway itself, in the same JSON format as the runtime's.
// Its body repeats nothing from the request. The "source" field lets a client tell the gateway's 404
// from the runtime's. That field is in the body because a proxy in front may drop headers.
type errorResponse struct {
	status int
	body   string
}

var (
	notFound    = newErrorResponse(http.StatusNotFound, "not_found", "not found")
	badRequest  = newErrorResponse(http.StatusBadRequest, "bad_request", "the request is malformed or its body was cut short")
	bodyTooSlow = newErrorResponse(http.StatusRequestTimeout, "request_timeout", "the request body arrived too slowly")
	badGateway  = newErrorResponse(http.StatusBadGateway, "bad_gateway", "the runtime did not answer; the request may have been carried out")
	runtimeDown = newErrorResponse(http.StatusServiceUnavailable, "runtime_unavailable", "the runtime is not reachable; try again shortly")
)

func newErrorResponse(status int, code, message string) errorResponse {
	return errorResponse{status, fmt.Sprintf(`{"error":%q,"code":%q,"source":"gateway"}`+"\n", message, code)}
}

func (e errorResponse) send(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(e.body)))
	header.Set("Cache-Control", "no-store")
	header.Set(requestIDHeader, r.Header.Get(requestIDHeader))
	if e.status >= http.StatusInternalServerError {
		header.Set("Retry-After", "1")
	}
	if r.ContentLength != 0 {
		prepareEarlyResponse(w, r)
		defer drainBody(w, r)
	}
	w.WriteHeader(e.status)
	_, _ = io.WriteString(w, e.body) // fails only if the client has disconnected
}
