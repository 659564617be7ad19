package limit

import (
	"context"
	"sync"
)

// queues runs up to width jobs at once for each subject, and makes the rest wait in order. A
// subject's queue exists only while it has jobs.
type queues struct {
	width int

	mu        sync.Mutex
	bySubject map[Subject]*queue
}

type queue struct {
	running chan struct{}
	jobs    int // jobs running or waiting
}

func newQueues(width int) *queues { return &queues{width: width, bySubject: map[Subject]*queue{}} }

// wait blocks until the job may run. If ctx ends first, it returns the context's cause.
func (qs *queues) wait(ctx context.Context, subject Subject) (release func(), err error) {
	q := qs.join(subject)
	select {
	case q.running <- struct{}{}:
		return func() {
			<-q.running
			qs.leave(subject, q)
		}, nil
	case <-ctx.Done():
		qs.leave(subject, q)
		return nil, context.Cause(ctx)
	}
}

func (qs *queues) join(subject Subject) *queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.bySubject[subject]
	if q == nil {
		q = &queue{running: make(chan struct{}, qs.width)}
		qs.bySubject[subject] = q
	}
	q.jobs++
	return q
}

func (qs *queues) leave(subject Subject, q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.jobs--; q.jobs == 0 {
		delete(qs.bySubject, subject)
	}
}
