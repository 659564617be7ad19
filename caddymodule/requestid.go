package caddymodule

import (
	"crypto/rand"
	"net/http"
	"strings"
)

const (
	requestIDHeader    = "X-Request-Id"
	maxRequestIDLength = 128
)

// ensureRequestID gives r exactly one request ID and returns it. The client's own ID is kept if it
// is short and needs no escaping. The runtime applies the same rule.
func ensureRequestID(r *http.Request) string {
	id := r.Header.Get(requestIDHeader)
	if id == "" || len(id) > maxRequestIDLength || strings.ContainsFunc(id, isInvalidIDChar) {
		id = rand.Text()
	}
	r.Header.Set(requestIDHeader, id)
	return id
}

func isInvalidIDChar(c rune) bool {
	return (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && !strings.ContainsRune("-_.:", c)
}
