package trace

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const (
	flushInterval = 200 * time.Millisecond
	// countInterval is longer, since with many users a batch has nearly as many counts as traces.
	countInterval = 5 * time.Second
	// retryInterval replaces flushInterval while traces cannot be stored.
	retryInterval = time.Second
)

// Recorder stores the traces of calls in batches. It drops none: when the
// database falls behind, Admit slows callers down, or refuses them.
type Recorder struct {
	db       *db.DB
	queue    queue
	watchers []func([]*Trace)

	counting sync.Mutex
	counted  map[string]*Trace // attempts to add, by trace id

	flushing sync.Mutex
	batch    []*Trace // taken from the queue, and not stored yet
	minutes  minutes  // of stored traces, and not in trace_counts yet
}

// NewRecorder returns a recorder. Call Run to have it store what it is given.
func NewRecorder(database *db.DB) *Recorder {
	return &Recorder{db: database, counted: map[string]*Trace{}, minutes: minutes{}}
}

// Admit is asked before a call does anything. It fails if the call's trace could
// not be kept, and waits a little if the database has only fallen behind.
func (r *Recorder) Admit(ctx context.Context) error { return r.queue.admit(ctx) }

// Failure returns why the last batch was not stored, as a caller may be told it, or nil if it was.
func (r *Recorder) Failure() error { return r.queue.lastFailure() }

// Record queues a finished trace, which the caller must not touch again. It never waits.
func (r *Recorder) Record(t *Trace) {
	t.clip()
	if !r.queue.add(t) {
		r.Count(t)
	}
}

// Count adds one attempt to the trace with t's id, which is stored if it is new.
func (r *Recorder) Count(t *Trace) {
	t.clip()
	r.counting.Lock()
	defer r.counting.Unlock()
	if earlier, ok := r.counted[t.ID]; ok {
		t.Attempts += earlier.Attempts
	}
	r.counted[t.ID] = t
}

// Run stores traces until ctx ends. What a failed flush left goes with the next.
func (r *Recorder) Run(ctx context.Context, logger *slog.Logger) {
	flush, count := time.NewTicker(flushInterval), time.Tick(countInterval)
	defer flush.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-count:
			if err := errors.Join(r.storeMinutes(context.WithoutCancel(ctx)), r.countSaved(ctx)); err != nil && ctx.Err() == nil {
				logger.Warn("cannot store the counts of traces; trying again soon", "error", err)
			}
		case <-flush.C:
		}
		err := r.storeTraces(context.WithoutCancel(ctx))
		switch {
		case err != nil && !failing:
			logger.Error("cannot store traces; keeping them until it works again", "error", err)
			flush.Reset(retryInterval)
		case err == nil && failing:
			logger.Info("the traces that were kept are stored")
			flush.Reset(flushInterval)
		}
		failing = err != nil
	}
}

// Flush stores every trace recorded before the call, and their counts.
func (r *Recorder) Flush(ctx context.Context) error {
	if err := r.storeTraces(ctx); err != nil {
		return err
	}
	return r.storeMinutes(ctx)
}

func (r *Recorder) storeTraces(ctx context.Context) (err error) {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	defer func() { r.queue.report(err) }()
	if err := r.storeBatch(ctx); err != nil {
		return err
	}
	r.batch = r.queue.take()
	if err := r.storeBatch(ctx); err != nil {
		return err
	}
	return r.storeCounts(ctx)
}

func (r *Recorder) storeBatch(ctx context.Context) error {
	if len(r.batch) == 0 {
		return nil
	}
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		if err := redactQueued(ctx, tx, r.batch); err != nil {
			return err
		}
		return tx.InsertMany(ctx, "traces", columns, len(r.batch), func(i int) []any { return r.batch[i].values() })
	})
	// A duplicate means that an earlier try did commit, though its answer was lost.
	if err != nil && !db.IsDuplicate(err) {
		return err
	}
	r.minutes.add(r.batch)
	r.announce(r.batch)
	r.batch = nil
	return nil
}

func (r *Recorder) storeCounts(ctx context.Context) error {
	r.counting.Lock()
	counted := slices.Collect(maps.Values(r.counted))
	clear(r.counted)
	r.counting.Unlock()
	if len(counted) == 0 {
		return nil
	}
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		if err := redactQueued(ctx, tx, counted); err != nil {
			return err
		}
		for _, t := range counted {
			if _, err := tx.ExecContext(ctx, `
				INSERT INTO traces (`+columns+`) VALUES (`+placeholders+`)
				ON CONFLICT (tenant_id, id) DO UPDATE SET attempts = traces.attempts + excluded.attempts`,
				t.values()...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		for _, t := range counted {
			r.Count(t)
		}
		return err
	}
	r.minutes.add(counted)
	r.announce(counted)
	return nil
}

// Save stores a trace, or its new outcome, in the transaction of the work that
// it describes. It is for work that outlasts a request.
func Save(ctx context.Context, tx *db.Tx, t *Trace) error {
	t.clip()
	t.Origin = OriginOf(ctx) // stored only by the first save
	_, err := tx.ExecContext(ctx, `
		INSERT INTO traces (`+columns+`, counted) VALUES (`+placeholders+`, FALSE)
		ON CONFLICT (tenant_id, id) DO UPDATE
		SET status = excluded.status, reason = excluded.reason, error = excluded.error, duration_us = excluded.duration_us,
			paths = excluded.paths, own_paths = excluded.own_paths`,
		t.values()...)
	return err
}

// AddSpan stores a finished step of a saved trace.
func AddSpan(ctx context.Context, tx *db.Tx, t *Trace, span Span) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO spans (tenant_id, trace_id, id, kind, name, status, reason, error, output, started_at, duration_us)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		t.TenantID, t.ID, db.NewID(), span.Kind, text.Clip(span.Name, maxLabelBytes), span.Status, span.Reason,
		text.Clip(span.Error, maxErrorBytes), text.Clip(span.Output, maxOutputBytes), span.StartedAt, span.Duration)
	return err
}
