package connection

import (
	"context"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// IdleTimeout is how long an unused connection, and so its process, is kept.
	IdleTimeout = 10 * time.Minute

	firstBackOff, maxBackOff = 250 * time.Millisecond, 30 * time.Second
	// roomWait is how long a new process waits for another to make room.
	roomWait         = 10 * time.Second
	maxTenantsPlaces = 1000
)

var errClosed = fault.New(fault.KindUnavailable, CodeUnavailable, "the connection to the server was closed, because it was removed or the runtime is stopping")

// Pool holds the connections of every tenant. Its lock is never held while a server is awaited.
type Pool struct {
	self      mcp.Implementation
	processes chan struct{} // holds a value for each that is running

	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	tenants map[string]map[Key]*place
}

// place is one attempt to connect, and then the connection or the failure.
type place struct {
	target *Target
	end    context.CancelCauseFunc
	ready  chan struct{} // closed once conn or err is set
	gone   chan struct{} // closed once nothing of the connection is left

	// The pool's lock guards the rest.
	conn     *Conn
	err      error
	backOff  time.Duration
	retryAt  time.Time
	users    int
	lastUsed time.Time
	retired  bool
}

// NewPool returns a pool that runs at most maxProcesses stdio servers. Servers are told the version.
func NewPool(version string, maxProcesses int) *Pool {
	p := &Pool{
		self:      mcp.Implementation{Name: "dewee", Version: version},
		processes: make(chan struct{}, maxProcesses),
		tenants:   map[string]map[Key]*place{},
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	return p
}

// Close ends every connection and process, and waits for that.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end(errClosed)
	p.mu.Unlock()
	p.running.Wait()
}

// Use runs work on the target's connection, which it makes if need be. If the
// server turns out to have forgotten that connection, work runs again on a new one.
func (p *Pool) Use(ctx context.Context, target *Target, work func(*Conn) error) error {
	err := p.use(ctx, target, work)
	if Untouched(err) {
		return p.use(ctx, target, work)
	}
	return err
}

// UseOnce runs work on a connection of its own, and leaves no connection behind.
// For a saved server, State then tells how that went.
func (p *Pool) UseOnce(ctx context.Context, target *Target, work func(*Conn) error) error {
	p.mu.Lock()
	if p.life.Err() != nil {
		p.mu.Unlock()
		return errClosed
	}
	held := p.open(target, 0)
	held.users, held.retired = 1, true
	p.mu.Unlock()
	err := p.visit(ctx, held, work)
	<-held.gone
	if target.Server != "" && !callerLeft(ctx) {
		p.recordTest(ctx, target, err)
	}
	return err
}

func (p *Pool) use(ctx context.Context, target *Target, work func(*Conn) error) error {
	held, err := p.enter(target)
	if err != nil {
		return err
	}
	return p.visit(ctx, held, work)
}

func (p *Pool) enter(target *Target) (*place, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.tenants[target.Tenant][target.Key]
	switch {
	case p.life.Err() != nil:
		return nil, errClosed
	case held == nil:
		if len(p.tenants[target.Tenant]) >= maxTenantsPlaces && !p.evict(func(h *place) bool { return h.target.Tenant == target.Tenant }) {
			return nil, target.fail(fault.KindUnavailable, CodeBusy, "must wait: this workspace has %d connections in use", maxTenantsPlaces)
		}
		held = p.list(p.open(target, 0))
	case held.err != nil && time.Now().Before(held.retryAt):
		return nil, held.err
	case held.err != nil, held.conn != nil && !held.conn.usable():
		p.retire(held)
		held = p.list(p.open(target, held.backOff))
	}
	held.users++
	return held, nil
}

// list lets later callers find a place.
func (p *Pool) list(held *place) *place {
	if p.tenants[held.target.Tenant] == nil {
		p.tenants[held.target.Tenant] = map[Key]*place{}
	}
	p.tenants[held.target.Tenant][held.target.Key] = held
	return held
}

func (p *Pool) visit(ctx context.Context, held *place, work func(*Conn) error) error {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		held.users--
		held.lastUsed = time.Now()
		if held.retired {
			p.retire(held)
		}
	}()
	select {
	case <-held.ready:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if held.err != nil {
		return held.err
	}
	return work(held.conn)
}

// open starts to connect, apart from any caller: one who gives up leaves a slow server starting for the next.
func (p *Pool) open(target *Target, backOff time.Duration) *place {
	life, end := context.WithCancelCause(p.life)
	held := &place{target: target, end: end, ready: make(chan struct{}), gone: make(chan struct{}), backOff: backOff, lastUsed: time.Now()}
	p.running.Go(func() {
		defer close(held.gone)
		defer end(errClosed)
		p.keep(life, held)
	})
	return held
}

// keep holds a connection from its start to its end.
func (p *Pool) keep(life context.Context, held *place) {
	if held.target.Spawn != nil {
		if err := p.makeRoom(life, held.target); err != nil {
			p.settle(held, nil, err, 0)
			return
		}
		defer func() { <-p.processes }()
	}
	conn, err := dial(life, held.target, p.self)
	if err != nil {
		p.settle(held, nil, err, min(max(2*held.backOff, firstBackOff), maxBackOff))
		return
	}
	p.settle(held, conn, nil, 0)
	<-conn.life.Done()
	conn.close()
}

func (p *Pool) settle(held *place, conn *Conn, err error, backOff time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held.conn, held.err, held.backOff, held.retryAt = conn, err, backOff, time.Now().Add(backOff)
	close(held.ready)
}

// makeRoom takes a place among the processes, ending the longest idle if none is free.
func (p *Pool) makeRoom(life context.Context, target *Target) error {
	isProcess := func(h *place) bool {
		return h.target.Spawn != nil && h.err == nil && (h.conn == nil || h.conn.life.Err() == nil)
	}
	ticks, deadline := time.Tick(100*time.Millisecond), time.After(roomWait)
	for evicted := false; ; {
		select {
		case p.processes <- struct{}{}:
			return nil
		default:
		}
		if !evicted {
			p.mu.Lock()
			evicted = p.evict(func(h *place) bool { return h.target != target && isProcess(h) })
			p.mu.Unlock()
		}
		select {
		case p.processes <- struct{}{}:
			return nil
		case <-ticks:
		case <-life.Done():
			return context.Cause(life)
		case <-deadline:
			return target.fail(fault.KindUnavailable, CodeBusy, "cannot start: all %d processes that GOCLAW_MCP_MAX_PROCESSES allows are in use", cap(p.processes))
		}
	}
}

// evict retires the longest idle of the eligible places, if there is one.
func (p *Pool) evict(eligible func(*place) bool) bool {
	var oldest *place
	for _, places := range p.tenants {
		for _, held := range places {
			if held.users == 0 && eligible(held) && (oldest == nil || held.lastUsed.Before(oldest.lastUsed)) {
				oldest = held
			}
		}
	}
	if oldest != nil {
		p.retire(oldest)
	}
	return oldest != nil
}

// retire gives a place no new users, and ends it once it has none.
func (p *Pool) retire(held *place) {
	held.retired = true
	if places := p.tenants[held.target.Tenant]; places[held.target.Key] == held {
		if delete(places, held.target.Key); len(places) == 0 {
			delete(p.tenants, held.target.Tenant)
		}
	}
	if held.users == 0 {
		held.end(errClosed)
	}
}
