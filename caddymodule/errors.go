package caddymodule

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// A refusal is an answer that the gateway gives by itself, in the shape of the
// runtime's errors. None repeats anything from the request. Each names its
// source, so that a path stopped here can be told from one that the runtime
// refused; it does so in the body, since a proxy in front may drop headers.
type refusal struct {
	status int
	body   string
}

var (
	notFound    = newRefusal(http.StatusNotFound, "not_found", "not found")
	badRequest  = newRefusal(http.StatusBadRequest, "bad_request", "the request is malformed or its body was cut short")
	bodyTooSlow = newRefusal(http.StatusRequestTimeout, "request_timeout", "the request body arrived too slowly")
	noAnswer    = newRefusal(http.StatusBadGateway, "bad_gateway", "the runtime did not answer; the request may have been carried out")
	runtimeDown = newRefusal(http.StatusServiceUnavailable, "runtime_unavailable", "the runtime is not reachable; try again shortly")
)

func newRefusal(status int, code, sentence string) refusal {
	return refusal{status, fmt.Sprintf(`{"error":%q,"code":%q,"source":"gateway"}`+"\n", sentence, code)}
}

func (f refusal) send(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(f.body)))
	header.Set("Cache-Control", "no-store")
	header.Set(requestIDHeader, r.Header.Get(requestIDHeader))
	if f.status >= http.StatusInternalServerError {
		header.Set("Retry-After", "1")
	}
	if r.ContentLength != 0 {
		answerEarly(w, r)
		defer linger(w, r)
	}
	w.WriteHeader(f.status)
	_, _ = io.WriteString(w, f.body) // fails only if the caller has left
}
