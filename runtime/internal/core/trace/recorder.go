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
	// countInterval is how often trace_counts is updated. It is longer than flushInterval because, with many
	// users, updating the counts with each batch would write nearly one more row for each trace.
	countInterval = 5 * time.Second
	// retryInterval replaces flushInterval while traces cannot be stored.
	retryInterval = time.Second
)

// Recorder stores the traces of calls in batches, and never drops a trace. When the database falls
// behind, Admit delays or refuses new calls.
type Recorder struct {
	db       *db.DB
	queue    queue
	watchers []func([]*Trace)

	attemptsMu sync.Mutex
	attempts   map[string]*Trace // from CountAttempt and not stored yet, by trace id

	flushMu sync.Mutex
	batch   []*Trace     // taken from the queue, and not stored yet
	minutes minuteCounts // counts of stored traces, not in trace_counts yet
}

// NewRecorder returns a recorder. Call Run to start storing traces in the background.
func NewRecorder(database *db.DB) *Recorder {
	return &Recorder{db: database, attempts: map[string]*Trace{}, minutes: minuteCounts{}}
}

// Admit must be called before a call does any work. If the queue is full, it waits up to admitWait for
// room, and then fails. While flushes fail, it fails at once if the queue is full or outageGrace has passed.
func (r *Recorder) Admit(ctx context.Context) error { return r.queue.admit(ctx) }

// LastError returns the last flush's error in a form that callers may see, or nil if the flush succeeded.
func (r *Recorder) LastError() error { return r.queue.lastError() }

// Record queues a finished trace without blocking. The caller must not use t afterwards.
func (r *Recorder) Record(t *Trace) {
	t.truncate()
	if !r.queue.add(t) {
		r.CountAttempt(t)
	}
}

// CountAttempt makes the next flush add t's attempts to the trace with the same id, or store t if there is none.
func (r *Recorder) CountAttempt(t *Trace) {
	t.truncate()
	r.attemptsMu.Lock()
	defer r.attemptsMu.Unlock()
	if earlier, ok := r.attempts[t.ID]; ok {
		t.Attempts += earlier.Attempts
	}
	r.attempts[t.ID] = t
}

// Run flushes periodically until ctx ends. Traces that fail to be stored are retried by the next flush.
func (r *Recorder) Run(ctx context.Context, logger *slog.Logger) {
	flush, count := time.NewTicker(flushInterval), time.Tick(countInterval)
	defer flush.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-count:
			if err := errors.Join(r.flushCounts(context.WithoutCancel(ctx)), r.countSavedTraces(ctx)); err != nil && ctx.Err() == nil {
				logger.Warn("cannot store the counts of traces; trying again soon", "error", err)
			}
		case <-flush.C:
		}
		err := r.flushTraces(context.WithoutCancel(ctx))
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
	if err := r.flushTraces(ctx); err != nil {
		return err
	}
	return r.flushCounts(ctx)
}

func (r *Recorder) flushTraces(ctx context.Context) (err error) {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	defer func() { r.queue.setFlushResult(err) }()
	if err := r.storeBatch(ctx); err != nil {
		return err
	}
	r.batch = r.queue.take()
	if err := r.storeBatch(ctx); err != nil {
		return err
	}
	return r.storeAttempts(ctx)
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
	// A duplicate key means that an earlier try committed, but the database's reply was lost.
	if err != nil && !db.IsDuplicate(err) {
		return err
	}
	r.minutes.add(r.batch)
	r.notifyWatchers(r.batch)
	r.batch = nil
	return nil
}

func (r *Recorder) storeAttempts(ctx context.Context) error {
	r.attemptsMu.Lock()
	pending := slices.Collect(maps.Values(r.attempts))
	clear(r.attempts)
	r.attemptsMu.Unlock()
	if len(pending) == 0 {
		return nil
	}
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		if err := redactQueued(ctx, tx, pending); err != nil {
			return err
		}
		for _, t := range pending {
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
		for _, t := range pending {
			r.CountAttempt(t)
		}
		return err
	}
	r.minutes.add(pending)
	r.notifyWatchers(pending)
	return nil
}

// Save inserts a trace, or updates its outcome, in the same transaction as the work that it
// describes. Use it for work that outlasts a request, such as a run or a turn.
func Save(ctx context.Context, tx *db.Tx, t *Trace) error {
	t.truncate()
	t.Origin = OriginFromContext(ctx) // stored only by the first save
	_, err := tx.ExecContext(ctx, `
		INSERT INTO traces (`+columns+`, counted) VALUES (`+placeholders+`, FALSE)
		ON CONFLICT (tenant_id, id) DO UPDATE
		SET status = excluded.status, reason = excluded.reason, error = excluded.error, duration_us = excluded.duration_us,
			paths = excluded.paths, own_paths = excluded.own_paths`,
		t.values()...)
	return err
}

// AddSpan stores a finished span of a trace that was stored with Save.
func AddSpan(ctx context.Context, tx *db.Tx, t *Trace, span Span) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO spans (tenant_id, trace_id, id, kind, name, status, reason, error, output, started_at, duration_us)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		t.TenantID, t.ID, db.NewID(), span.Kind, text.Truncate(span.Name, maxLabelBytes), span.Status, span.Reason,
		text.Truncate(span.Error, maxErrorBytes), text.Truncate(span.Output, maxOutputBytes), span.StartedAt, span.Duration)
	return err
}
