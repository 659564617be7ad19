package httpx

import (
	"net/http"
	"slices"
)

// Origins are the browser origins that may call the instance. They come from the settings and never
// from the request's Host, which an attacker controls through DNS rebinding.
type Origins []string

// Guard is middleware that rejects requests from unlisted origins, and adds CORS headers for the listed ones. A
// request with no Origin header passes. Guard answers preflights itself, because they carry no token.
func (o Origins) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, fromBrowser := r.Header["Origin"]
		if !fromBrowser {
			next.ServeHTTP(w, r)
			return
		}
		header := w.Header()
		header.Add("Vary", "Origin")
		if len(origin) != 1 || !slices.Contains(o, origin[0]) {
			WriteProblem(w, http.StatusForbidden, Problem{Error: "this origin is not in GOCLAW_ALLOWED_ORIGINS", Code: "origin_not_allowed"})
			return
		}
		header.Set("Access-Control-Allow-Origin", origin[0])
		if method := r.Header.Get("Access-Control-Request-Method"); method != "" && r.Method == http.MethodOptions {
			// The origin is trusted and cookies are not accepted, so allow any method and header.
			header.Set("Access-Control-Allow-Methods", method)
			header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After, Deprecation, Link, "+RequestIDHeader)
		next.ServeHTTP(w, r)
	})
}
