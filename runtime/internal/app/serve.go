package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"
)

const (
	// requestTimeout is how long headers and body may take to arrive.
	requestTimeout = 10 * time.Second
	// replyTimeout is added to the tool call timeout to give the server's WriteTimeout.
	// Long-running routes set their own deadline.
	replyTimeout = 2 * time.Minute
	// idleTimeout is longer than the gateway keeps an idle connection (caddymodule's maxIdleTime),
	// so that the gateway never reuses a connection just as the runtime closes it.
	idleTimeout = 5 * time.Minute

	// unwindTimeout is how long cancelled calls get to record their traces at
	// shutdown. Storing those traces gets the same time again.
	unwindTimeout = 2 * time.Second

	// heapBallast is allocated and never touched, so it takes no physical memory.
	// It makes the garbage collector run less often while the real heap is small.
	// A higher GOGC would do so too, but would also multiply a large heap.
	heapBallast = 24 << 20
)

// Serve answers requests until ctx ends. Then it fails /readyz, stops taking work,
// ends streams, gives calls in flight the grace period to finish, and stores their traces.
func (a *App) Serve(ctx context.Context, listeners ...net.Listener) error {
	defer runtime.KeepAlive(make([]byte, heapBallast))

	var drainer drain
	server := a.newServer(a.observe(drainer.guard(a.handler)), seconds(a.config.Public.ToolCallTimeoutSeconds))

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var workers sync.WaitGroup
	for _, work := range a.workers() {
		workers.Go(func() { work(ctx) })
	}
	traceCtx, stopTraces := context.WithCancel(context.WithoutCancel(ctx))
	defer stopTraces()
	go a.traces.Run(traceCtx, a.Logger)

	serveErrs := make(chan error, len(listeners)+1)
	stopBridge := a.serveBridge(serveErrs)
	defer stopBridge()
	for _, listener := range listeners {
		go func() { serveErrs <- server.Serve(listener) }()
	}
	var err error
	select {
	case <-ctx.Done():
	case err = <-serveErrs:
		stop(err)
	}

	graceCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), seconds(a.config.ShutdownGraceSeconds))
	defer cancel()
	idle := drainer.start(graceCtx, server)
	for _, e := range a.endpoints() {
		e.server.EndStreams() // a stream never finishes by itself
	}
	await(graceCtx, idle)
	if server.Shutdown(graceCtx) != nil {
		a.Logger.Warn("GOCLAW_SHUTDOWN_GRACE_SECONDS has passed; cancelling the calls still in flight")
		server.Close()
	}

	// Wait for the workers and the cancelled calls until unwindTimeout after the grace period ends.
	graceEnd, _ := graceCtx.Deadline()
	unwindCtx, cancel := context.WithDeadline(traceCtx, graceEnd.Add(unwindTimeout))
	defer cancel()
	await(unwindCtx, idle)
	await(unwindCtx, finished(workers.Wait))
	return errors.Join(err, a.flushTraces(traceCtx))
}

func (a *App) newServer(handler http.Handler, longestCall time.Duration) *http.Server {
	return &http.Server{
		Handler:        handler,
		ReadTimeout:    requestTimeout,
		WriteTimeout:   replyTimeout + longestCall,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
	}
}

// flushTraces has its own timer, because the driver ignores a context while the database does not answer.
func (a *App) flushTraces(ctx context.Context) (err error) {
	flushed := make(chan error, 1)
	go func() { flushed <- a.traces.Flush(ctx) }()
	select {
	case err = <-flushed:
	case <-time.After(unwindTimeout):
		err = context.DeadlineExceeded
	}
	if err != nil {
		return fmt.Errorf("the last traces were not stored: %w", err)
	}
	return nil
}
