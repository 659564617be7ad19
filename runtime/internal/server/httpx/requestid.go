package httpx

import (
	"crypto/rand"
	"net/http"
	"strings"
)

// RequestIDHeader names a request in its answer, its log lines and its trace.
const RequestIDHeader = "X-Request-Id"

const maxRequestID = 128

// RequestID returns the id that the gateway or the caller gave, if it is a short
// word that needs no escaping anywhere, and otherwise a new one.
func RequestID(r *http.Request) string {
	id := r.Header.Get(RequestIDHeader)
	if id == "" || len(id) > maxRequestID || strings.ContainsFunc(id, unfitForID) {
		return rand.Text()
	}
	return id
}

func unfitForID(c rune) bool {
	return (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && !strings.ContainsRune("-_.:", c)
}
