package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/job"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// stall makes a worker lease a run and hang in the first call with that text, as if its replica had
// frozen until the lease expired. Calling wake lets the worker continue.
func (w *world) stall(id, text string) (wake func()) {
	reached, woken := make(chan struct{}), make(chan struct{})
	var stalled atomic.Bool
	w.onCall = func(_ context.Context, _ *tool.Call, called string) error {
		if called == text && !stalled.Swap(true) {
			close(reached)
			<-woken
		}
		return nil
	}
	var run runRow
	w.must(w.db.Write(w.ctx, func(tx *db.Tx) (err error) { run, err = acquireLease(w.ctx, tx, id); return err }))
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := w.execute(w.ctx, &run); !errors.Is(err, job.ErrLeaseLost) {
			w.t.Errorf("the stalled worker ended with %v", err)
		}
	})
	<-reached
	w.makeDue(id)
	return func() { close(woken); worker.Wait() }
}

func TestARunGoesOnFromItsLastFinishedStep(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.start(w.alice, w.published("a", linear(send("one"), look("two"), send("${steps.n1.text}+${input.n}"))), `{"n": 2}`)
		wake := w.stall(id, "two")
		assert.Equal(t, "the run", outcome(w.work(id)), `completed end {"text":"one+2"}`)
		wake()
		w.wantCalls("one two two one+2")
		w.wantTrace(id, "completed n0:completed n1:completed n2:completed n3:completed end:completed")
	})
}

func TestACallThatWasCutOffWaitsForAPerson(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", linear(send("pay"), look("${steps.n1.text}")))
		for _, c := range []struct {
			by          access.Principal
			resolution  Resolution
			want, calls string
		}{
			{w.alice, Resolution{Action: "retry"}, `completed end {"text":"pay"}`, "pay pay pay"},
			{w.alice, Resolution{Action: "skip", Result: jsontext.Value(`{"text": "paid"}`)}, `completed end {"text":"paid"}`, "pay paid"},
			{w.admin, Resolution{Action: "fail"}, "failed n1 unknown_outcome", "pay"},
		} {
			w.calls = nil
			id := w.start(w.alice, "a", "")
			wake := w.stall(id, "pay")
			w.work(id)
			wake()
			w.makeDue(id)
			assert.Equal(t, "the run", outcome(w.work(id)), "unknown_outcome n1 unknown_outcome")
			w.wantCalls("pay")

			w.wantFault(fault.KindForbidden, assert.ErrorOf(w.Resolve(w.ctx, w.admin, id, Resolution{Node: "n1", Action: "retry"})))
			w.wantFault(fault.KindNotFound, assert.ErrorOf(w.Resolve(w.ctx, w.bob, id, Resolution{Node: "n1", Action: "fail"})))
			w.wantFault(fault.KindConflict, assert.ErrorOf(w.Resolve(w.ctx, w.alice, id, Resolution{Node: "n2", Action: "retry"})))
			c.resolution.Node = "n1"
			w.must(assert.ErrorOf(w.Resolve(w.ctx, c.by, id, c.resolution)))
			assert.Equal(t, c.resolution.Action, outcome(w.work(id)), c.want)
			w.wantCalls(c.calls)
		}
	})
}

func TestACallWithSideEffectsIsNeverRetried(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", linear(send("pay")+", retries: 5"))
		for want, failure := range map[string]error{
			"unknown_outcome n1 unknown_outcome": errors.New("connection reset"),
			"failed n1 forbidden":                fault.Forbidden("no"),
		} {
			w.calls, w.onCall = nil, func(context.Context, *tool.Call, string) error { return failure }
			id := w.work(w.start(w.alice, "a", "")).ID
			w.makeDue(id)
			assert.Equal(t, failure.Error(), outcome(w.work(id)), want)
			w.wantCalls("pay")
		}
	})
}

func TestReplicasNeverTakeOneStepTwice(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", linear(send("${run.id}/1"), send("${run.id}/2"), send("${run.id}/3")))
		var ids []string
		for range 20 {
			ids = append(ids, w.start(w.alice, "a", ""))
		}
		stops := []func(){w.startReplica(), w.startReplica(), w.startReplica()}
		for _, id := range ids {
			assert.Equal(t, "the run", outcome(w.waitForRun(id)), fmt.Sprintf(`completed end {"text":"%s/3"}`, id))
		}
		for _, stop := range stops {
			stop()
		}
		assert.Equal(t, "calls", len(w.calls), 3*len(ids))
		slices.Sort(w.calls)
		assert.Equal(t, "different calls", len(slices.Compact(w.calls)), 3*len(ids))
	})
}

func TestCancellingEndsTheCallInFlight(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.start(w.alice, w.published("a", linear(send("one"), send("two"))), "")
		w.onCall = func(ctx context.Context, _ *tool.Call, _ string) error {
			w.wantFault(fault.KindNotFound, assert.ErrorOf(w.Cancel(w.ctx, w.bob, id)))
			w.must(assert.ErrorOf(w.Cancel(w.ctx, w.admin, id)))
			<-ctx.Done()
			assert.Equal(t, "what ended the call", ctx.Err(), context.Canceled)
			return nil
		}
		run := w.work(id)
		assert.Equal(t, "the run", outcome(run), "cancelled n1 cancelled")
		assert.Equal(t, "the step", run.Steps[1].Status, UnknownOutcome)
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Cancel(w.ctx, w.alice, id)))
		w.wantCalls("one")
	})
}

func TestAStoppingReplicaFinishesItsStepAndHandsTheRunOn(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.start(w.alice, w.published("a", linear(send("one"), send("two"))), "")
		ctx, stop := context.WithCancel(w.ctx)
		defer stop()
		w.onCall = func(context.Context, *tool.Call, string) error { stop(); <-w.stopping; return nil }
		w.Work(ctx)
		assert.Equal(t, "the run", outcome(w.seenBy(w.alice, id)), "running n2")
		w.Service, w.onCall = New(w.db, w.options), nil
		assert.Equal(t, "on another replica", outcome(w.work(id)), `completed end {"text":"two"}`)
		w.wantCalls("one two")
	})
}
