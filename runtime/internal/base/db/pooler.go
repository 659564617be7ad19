package db

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
)

// errPoolerTimeout has two causes that a client cannot tell apart: a pooler
// queues statements in silence while its pool is busy, and while its database is silent.
var errPoolerTimeout = fmt.Errorf("the pooler passed on no answer: %w", os.ErrDeadlineExceeded)

// poolerQueues reports whether a statement that has had no answer may be in the pooler's
// queue. It is not if the pooler is silent too, or refuses a new one because its database is down.
func (s *postgresServer) poolerQueues() bool {
	pool := s.pool(impatientDialer{silence: lookupTimeout, serverSilent: new(atomic.Bool)}, "")
	defer pool.Close()
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return outageCode(err) == CodeConnectionLimit
	}
	defer conn.Close()
	_, err = conn.ExecContext(context.Background(), `SELECT 1`)
	return err == nil || isTimeout(err)
}
