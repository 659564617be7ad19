package caddymodule

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	dialTimeout  = 3 * time.Second
	probeTimeout = 2 * time.Second
	tendInterval = 500 * time.Millisecond

	maxIdleConns = 1024
	// maxIdleTime is shorter than the runtime's, so that it never closes a
	// connection just as a request is written to it.
	maxIdleTime = 30 * time.Second
)

// An upstream is one runtime and the idle connections to it.
type upstream struct {
	address Address
	log     *zap.Logger
	down    atomic.Bool
	stop    context.CancelFunc // ends tend

	mu      sync.Mutex
	idle    []*conn // longest idle first
	retired bool
}

func (u *upstream) isUp() bool { return !u.down.Load() }

// connect returns an idle connection that is still open, or else a new one.
func (u *upstream) connect(ctx context.Context) (*conn, error) {
	for c := u.takeIdle(); c != nil; c = u.takeIdle() {
		if alive(c.socket) {
			return c, nil
		}
		c.close()
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	socket, err := dialer.DialContext(ctx, u.address.Network, u.address.Address)
	if err != nil {
		return nil, err
	}
	return newConn(socket, u), nil
}

func (u *upstream) takeIdle() *conn {
	u.mu.Lock()
	defer u.mu.Unlock()
	last := len(u.idle) - 1
	if last < 0 {
		return nil
	}
	c := u.idle[last]
	u.idle = slices.Delete(u.idle, last, last+1)
	return c
}

func (u *upstream) keep(c *conn) {
	c.idleSince = time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.retired || len(u.idle) == maxIdleConns {
		c.close()
		return
	}
	u.idle = append(u.idle, c)
}

// closeIdle closes the connections that have been idle since before cutoff.
func (u *upstream) closeIdle(cutoff time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	stale := 0
	for ; stale < len(u.idle) && !u.idle[stale].idleSince.After(cutoff); stale++ {
		u.idle[stale].close()
	}
	u.idle = slices.Delete(u.idle, 0, stale)
}

// retire closes the idle connections, and those in use as their calls end.
func (u *upstream) retire() {
	u.mu.Lock()
	u.retired = true
	u.mu.Unlock()
	u.closeIdle(time.Now())
}

// tend closes unused connections and, while probing, follows the runtime's
// readiness, until ctx ends.
func (u *upstream) tend(ctx context.Context, probing func() bool) {
	defer u.retire()
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	for {
		// The first probe must not wait: a runtime that has had none stops without notice.
		if probing() {
			u.report(ctx, u.probe(ctx))
		}
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			u.closeIdle(now.Add(-maxIdleTime))
		}
	}
}

// probe asks the runtime whether it is ready for more work.
func (u *upstream) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/readyz", nil)
	if err != nil {
		return err
	}
	c, err := u.connect(ctx)
	if err != nil {
		return err
	}
	c.begin(ctx)
	defer c.release()
	if err := request.Write(c.socket); err != nil {
		return err
	}
	reply, err := c.readReply(request)
	if err != nil {
		return err
	}
	c.reusable = reply.Body.Close() == nil && !reply.Close
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %d", reply.StatusCode)
	}
	return nil
}

// report records the outcome of a dial or a probe, and logs an outage once.
func (u *upstream) report(ctx context.Context, err error) {
	down := err != nil
	if u.down.Load() == down || ctx.Err() != nil {
		return
	}
	if !u.down.Swap(down) && down {
		u.log.Warn("runtime unavailable", zap.String("upstream", u.address.Address), zap.Error(err))
	}
}
