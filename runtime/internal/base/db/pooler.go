package db

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
)

// errPoolerTimeout has two causes that a client cannot tell apart. A pooler silently queues
// statements both when its pool is busy and when its database is unresponsive.
var errPoolerTimeout = fmt.Errorf("the pooler passed on no answer: %w", os.ErrDeadlineExceeded)

// poolerMayBeQueueing reports whether an unanswered statement may be waiting in the pooler's queue.
// It probes with a new connection, and returns false if the pooler is unresponsive too, or reports
// that its database is down.
func (s *postgresServer) poolerMayBeQueueing() bool {
	pool := s.pool(timeoutDialer{timeout: lookupTimeout, unresponsive: new(atomic.Bool)}, "")
	defer pool.Close()
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return outageCode(err) == CodeConnectionLimit
	}
	defer conn.Close()
	_, err = conn.ExecContext(context.Background(), `SELECT 1`)
	return err == nil || isTimeout(err)
}
