package limit

import (
	"context"
	"sync"
)

// queues lets each spender run a few pieces of work at once, and has the rest
// wait in order. A queue exists only while it has work in it.
type queues struct {
	width int

	mu   sync.Mutex
	open map[Spender]*queue
}

type queue struct {
	running chan struct{}
	members int // running or waiting
}

func newQueues(width int) *queues { return &queues{width: width, open: map[Spender]*queue{}} }

// wait returns once the work may run, or with the cause if ctx ends first.
func (qs *queues) wait(ctx context.Context, who Spender) (done func(), err error) {
	q := qs.join(who)
	select {
	case q.running <- struct{}{}:
		return func() {
			<-q.running
			qs.leave(who, q)
		}, nil
	case <-ctx.Done():
		qs.leave(who, q)
		return nil, context.Cause(ctx)
	}
}

func (qs *queues) join(who Spender) *queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.open[who]
	if q == nil {
		q = &queue{running: make(chan struct{}, qs.width)}
		qs.open[who] = q
	}
	q.members++
	return q
}

func (qs *queues) leave(who Spender, q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(qs.open, who)
	}
}
