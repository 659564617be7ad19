package app

import (
	"context"
	"net/http"
	"time"
)

const (
	// halfCloseGrace is how long a call goes on after its caller has stopped sending.
	halfCloseGrace = 500 * time.Millisecond
	// statusCallerLeft is nginx's status for a caller who left first. It appears in metrics, and is never sent.
	statusCallerLeft = 499
)

// serveAllowingHalfClose serves a request whose client may close its sending side
// and still wait for the response. net/http cancels the request then, as if the client
// had left. So the call gets halfCloseGrace more to finish. If it does not, the
// connection is closed, rather than sent the error or empty 200 of a cancelled call.
func serveAllowingHalfClose(next http.Handler, recorder *responseRecorder, r *http.Request) {
	if r.Header["X-Forwarded-For"] == nil { // only for a direct client: a proxy never half-closes
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		defer context.AfterFunc(r.Context(), func() {
			if recorder.streamed.Load() != nil { // a client closes a stream to stop the call, so cancel at once
				cancel()
			} else {
				time.AfterFunc(halfCloseGrace, cancel)
			}
		})()
		r = r.WithContext(ctx)
	}
	next.ServeHTTP(recorder, r)
	if r.Context().Err() != nil && (!recorder.written || recorder.status >= http.StatusInternalServerError) {
		recorder.status = statusCallerLeft
		panic(http.ErrAbortHandler)
	}
}
