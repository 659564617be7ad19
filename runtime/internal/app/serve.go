package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

const (
	// requestTimeout is how long headers and body may take to arrive.
	requestTimeout = 10 * time.Second
	// replyTimeout is how long a reply may take to leave, on top of making it.
	replyTimeout = 2 * time.Minute
	// idleTimeout outlasts the gateway's, so that it never reuses a closing connection.
	idleTimeout = 5 * time.Minute

	// unwindTimeout is for calls that were cut off to leave their traces, and
	// then for those to be stored.
	unwindTimeout = 2 * time.Second

	// heapFloor spaces out collections while the heap is small. It is never
	// touched, so it takes no memory until load fills the room that it makes.
	heapFloor = 24 << 20
)

// Serve answers requests until ctx ends. Then it fails /readyz, stops taking work,
// ends streams, gives calls in flight the grace to finish, and stores their traces.
func (a *App) Serve(ctx context.Context, listeners ...net.Listener) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))

	var requests drain
	server := a.newServer(a.observe(requests.guard(a.handler)), seconds(a.config.Public.ToolCallTimeoutSeconds))

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	for _, work := range append(a.workers, a.keepHouse) {
		workers.Go(func() { work(ctx) })
	}
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRecording()
	go a.traces.Run(recording, a.Logger)

	failed := make(chan error, len(listeners)+1)
	defer a.serveBridge(failed)()
	for _, listener := range listeners {
		go func() { failed <- server.Serve(listener) }()
	}
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
		fail(err)
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), seconds(a.config.ShutdownGraceSeconds))
	defer cancel()
	idle := requests.begin(grace, server)
	a.endStreams()
	await(grace, idle)
	if server.Shutdown(grace) != nil {
		a.Logger.Warn("GOCLAW_SHUTDOWN_GRACE_SECONDS has passed; cancelling the calls still in flight")
		server.Close()
	}

	// Workers have the same grace. Whatever outlasts it gets a moment to unwind.
	graceEnd, _ := grace.Deadline()
	unwinding, cancel := context.WithDeadline(recording, graceEnd.Add(unwindTimeout))
	defer cancel()
	await(unwinding, idle)
	await(unwinding, finished(workers.Wait))
	return errors.Join(err, a.flushTraces(recording))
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

// endStreams ends the replies that would never finish by themselves.
func (a *App) endStreams() {
	a.public.EndStreams()
	a.workspace.EndStreams()
}

// flushTraces waits a bounded time, since no context interrupts a silent database.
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

// keepHouse sweeps the limit tables each minute, and runs the chores at the
// start and then each hour.
func (a *App) keepHouse(ctx context.Context) {
	chores := append(slices.Clip(a.chores), func(ctx context.Context) error {
		return trace.Prune(ctx, a.db, time.Now().AddDate(0, 0, -a.config.TraceRetentionDays))
	})
	for minutes, ticks := 0, time.Tick(time.Minute); ; minutes++ {
		if minutes%60 == 0 {
			for _, chore := range chores {
				if err := chore(ctx); err != nil && ctx.Err() == nil {
					a.Logger.Warn("housekeeping failed; it runs again in an hour", "error", err)
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			a.public.Sweep(now)
			a.workspace.Sweep(now)
			a.apiFailures.Sweep(now)
			a.gate.Sweep(now)
		}
	}
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
