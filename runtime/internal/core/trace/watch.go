package trace

import "context"

// Watch has a function told of each ended trace once it is stored, on one replica
// only. It must neither wait nor change the traces. Call Watch before Run.
func (r *Recorder) Watch(stored func([]*Trace)) { r.watchers = append(r.watchers, stored) }

func (r *Recorder) announce(stored []*Trace) {
	for _, watcher := range r.watchers {
		watcher(stored)
	}
}

// Queued is how many traces wait for the next batch.
func (r *Recorder) Queued() int { return r.queue.length() }

// Outline returns the steps of a trace that a watcher was told of, without
// anything that only its caller may see.
func (r *Recorder) Outline(ctx context.Context, t *Trace) (steps []Span, err error) {
	if !t.saved {
		return nil, nil
	}
	err = r.db.SelectContext(ctx, &steps, `
		SELECT id, kind, name, status, reason, started_at, duration_us
		FROM spans WHERE tenant_id = $1 AND trace_id = $2 ORDER BY started_at, id`, t.TenantID, t.ID)
	return steps, err
}
