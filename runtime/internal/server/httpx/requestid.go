package httpx

import (
	"crypto/rand"
	"net/http"
	"strings"
)

// RequestIDHeader carries the id that links a request's response, log lines and trace.
const RequestIDHeader = "X-Request-Id"

const maxRequestIDLength = 128

// RequestID returns the id that the gateway or the client sent, if it is short and needs no
// escaping. Otherwise it generates one.
func RequestID(r *http.Request) string {
	id := r.Header.Get(RequestIDHeader)
	if id == "" || len(id) > maxRequestIDLength || strings.ContainsFunc(id, isInvalidIDChar) {
		return rand.Text()
	}
	return id
}

func isInvalidIDChar(c rune) bool {
	return (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && !strings.ContainsRune("-_.:", c)
}
