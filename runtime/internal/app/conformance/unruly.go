package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

// internalDetail is error text that may appear in the log, but must never reach a caller.
const internalDetail = "internal-detail-for-the-log-only"

type nothing struct{}

type sleep struct {
	Milliseconds int `json:"milliseconds"`
}

type running struct {
	Calls int64 `json:"calls"`
}

// unrulyTools returns tools that block, panic, fail or are restricted, to test how the server handles them.
func unrulyTools() []*tool.Tool {
	var waiting atomic.Int64
	wait := func(ctx context.Context, until <-chan time.Time) (nothing, error) {
		defer waiting.Add(-1)
		select {
		case <-until:
			return nothing{}, nil
		case <-ctx.Done():
			return nothing{}, ctx.Err()
		}
	}
	succeed := func(context.Context, *tool.Call, nothing) (nothing, error) { return nothing{}, nil }
	return []*tool.Tool{
		tool.New(readSpec("test_wait", "Sends one progress event, then waits until it is cancelled."),
			func(ctx context.Context, call *tool.Call, _ nothing) (nothing, error) {
				waiting.Add(1)
				call.Progress(1, 2, "waiting")
				return wait(ctx, nil)
			}),
		tool.New(readSpec("test_sleep", "Sleeps, unless it is cancelled."),
			func(ctx context.Context, _ *tool.Call, in sleep) (nothing, error) {
				waiting.Add(1)
				return wait(ctx, time.After(time.Duration(in.Milliseconds)*time.Millisecond))
			}),
		tool.New(readSpec("test_running", "Counts the calls of test_wait and test_sleep that have not returned."),
			func(context.Context, *tool.Call, nothing) (running, error) { return running{waiting.Load()}, nil }),
		tool.New(readSpec("test_panic", "Panics."),
			func(context.Context, *tool.Call, nothing) (nothing, error) { panic(internalDetail) }),
		tool.New(readSpec("test_internal_error", "Fails with an error that is not meant for callers."),
			func(context.Context, *tool.Call, nothing) (nothing, error) {
				return nothing{}, errors.New(internalDetail)
			}),
		tool.New(tool.Spec{Name: "test_write", Description: "Needs the write scope.", Exposure: tool.Exposure{tool.Public: access.ToolsWrite}}, succeed),
		tool.New(tool.Spec{Name: "test_unexported", Description: "Is registered with no exposure.", ReadOnly: true}, succeed),
	}
}
