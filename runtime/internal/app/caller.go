package app

import (
	"context"
	"net/http"
	"time"
)

const (
	// halfCloseGrace is how long a call goes on after its caller has stopped sending.
	halfCloseGrace = 500 * time.Millisecond
	// statusCallerLeft is counted, by convention, for a request that got no answer. It is never sent.
	statusCallerLeft = 499
)

// serveCaller serves a request whose caller may leave at any time. A caller who
// has only closed its sending side looks the same as one who has left, so it
// gets a quick answer if there is one, and else a closed connection. It is never
// given the error, or the empty 200, that cancelling its call leads to.
func serveCaller(next http.Handler, answer *observedAnswer, r *http.Request) {
	if r.Header["X-Forwarded-For"] == nil { // a proxy never half-closes
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		defer context.AfterFunc(r.Context(), func() {
			if answer.streamed.Load() != nil { // closing a stream is how its reader stops the work
				cancel()
			} else {
				time.AfterFunc(halfCloseGrace, cancel)
			}
		})()
		r = r.WithContext(ctx)
	}
	next.ServeHTTP(answer, r)
	if r.Context().Err() != nil && (!answer.written || answer.status >= http.StatusInternalServerError) {
		answer.status = statusCallerLeft
		panic(http.ErrAbortHandler)
	}
}
