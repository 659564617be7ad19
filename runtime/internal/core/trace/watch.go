package trace

import "context"

// Watch registers a function that is called with finished traces once they are stored. Only one
// replica reports each trace. The function must not block or modify the traces. Call Watch before Run.
func (r *Recorder) Watch(stored func([]*Trace)) { r.watchers = append(r.watchers, stored) }

func (r *Recorder) notifyWatchers(stored []*Trace) {
	for _, watcher := range r.watchers {
		watcher(stored)
	}
}

// QueueLen returns the number of traces waiting for the next batch.
func (r *Recorder) QueueLen() int { return r.queue.length() }

// RedactedSpans returns the spans of a trace that was passed to a watcher, without their private fields.
func (r *Recorder) RedactedSpans(ctx context.Context, t *Trace) (spans []Span, err error) {
	if !t.saved {
		return nil, nil
	}
	err = r.db.SelectContext(ctx, &spans, `
		SELECT id, kind, name, status, reason, started_at, duration_us
		FROM spans WHERE tenant_id = $1 AND trace_id = $2 ORDER BY started_at, id`, t.TenantID, t.ID)
	return spans, err
}
