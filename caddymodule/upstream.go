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
	dialTimeout      = 3 * time.Second
	probeTimeout     = 2 * time.Second
	maintainInterval = 500 * time.Millisecond

	maxIdleConns = 1024
	// maxIdleTime is shorter than the runtime's idle timeout, so that the runtime never closes a
	// connection just as a request is written to it.
	maxIdleTime = 30 * time.Second
)

// An upstream is one runtime and the idle connections to it.
type upstream struct {
	address Address
	log     *zap.Logger
	down    atomic.Bool
	stop    context.CancelFunc // ends maintain

	mu         sync.Mutex
	idle       []*conn // longest idle first
	poolClosed bool
}

func (u *upstream) isUp() bool { return !u.down.Load() }

// connect returns an idle connection that is still open, or else a new one.
func (u *upstream) connect(ctx context.Context) (*conn, error) {
	for c := u.takeIdle(); c != nil; c = u.takeIdle() {
		if isAlive(c.socket) {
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

func (u *upstream) putIdle(c *conn) {
	c.idleSince = time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.poolClosed || len(u.idle) == maxIdleConns {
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

// closePool closes the idle connections. Connections in use are closed when their calls end.
func (u *upstream) closePool() {
	u.mu.Lock()
	u.poolClosed = true
	u.mu.Unlock()
	u.closeIdle(time.Now())
}

// maintain runs until ctx ends. It closes connections that have been idle too long and, while
// shouldProbe is true, probes the runtime's readiness.
func (u *upstream) maintain(ctx context.Context, shouldProbe func() bool) {
	defer u.closePool()
	ticker := time.NewTicker(maintainInterval)
	defer ticker.Stop()
	for {
		// Probe before the first tick. A stopping runtime gives the gateway time to see /readyz fail
		// only if it has been probed before.
		if shouldProbe() {
			u.recordHealth(ctx, u.probe(ctx))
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
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/readyz", nil)
	if err != nil {
		return err
	}
	c, err := u.connect(ctx)
	if err != nil {
		return err
	}
	c.begin(ctx)
	defer c.release()
	if err := req.Write(c.socket); err != nil {
		return err
	}
	resp, err := c.readResponse(req)
	if err != nil {
		return err
	}
	c.reusable = resp.Body.Close() == nil && !resp.Close
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %d", resp.StatusCode)
	}
	return nil
}

// recordHealth marks the upstream up or down after a dial or a probe. It logs each outage once.
func (u *upstream) recordHealth(ctx context.Context, err error) {
	down := err != nil
	if u.down.Load() == down || ctx.Err() != nil {
		return
	}
	if !u.down.Swap(down) && down {
		u.log.Warn("runtime unavailable", zap.String("upstream", u.address.Address), zap.Error(err))
	}
}
