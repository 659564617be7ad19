package limit

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // the scripts
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	keyPrefix = "dewee:"
	// defaultTimeout is the longest that a request waits for Redis. After one failure, requests
	// skip Redis until a heartbeat succeeds.
	defaultTimeout = 250 * time.Millisecond
	// heartbeatTimeout can be longer, because no request waits for a heartbeat.
	heartbeatTimeout  = 2 * time.Second
	heartbeatInterval = time.Second
)

var (
	//go:embed request.lua
	requestSource string
	requestScript = redis.NewScript(requestSource)
)

// A counter is one budget in Redis.
type counter struct {
	key   string
	limit int // requests a minute, or slots
	level Level
}

// Redis keeps the counts that replicas share. It never fails a call: while the server is down or
// unresponsive, it allows everything without waiting, and each Meter limits locally. It uses only
// the server's clock, so the replicas' clocks may differ.
type Redis struct {
	client  *redis.Client
	timeout time.Duration
	logger  *slog.Logger
	replica string // a random id for this process
	down    atomic.Bool
	stop    context.CancelFunc
	wg      sync.WaitGroup

	leases leases
}

// Connect starts sharing counts: at once if the server responds, and otherwise as soon as it does.
// A read timeout in options replaces defaultTimeout.
func Connect(options redis.Options, logger *slog.Logger) *Redis {
	logging.Disable() // the library would log every failed dial
	r := &Redis{timeout: cmp.Or(max(options.ReadTimeout, 0), defaultTimeout), logger: logger, replica: rand.Text()}
	r.leases.held = map[*lease]struct{}{}

	options.ContextTimeoutEnabled = true
	options.MaxRetries, options.DialerRetries = -1, 1 // a script that ran twice would count twice
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	r.client = redis.NewClient(&options)

	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.heartbeat(ctx)
	r.wg.Go(func() {
		for ticks := time.Tick(heartbeatInterval); ; r.heartbeat(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
	return r
}

// Close stops the heartbeat and closes the connections.
func (r *Redis) Close() {
	r.stop()
	_ = r.client.Close() // also interrupts a heartbeat in progress
	r.wg.Wait()
}

// Reachable reports whether counts are being shared. It is false for a nil Redis.
func (r *Redis) Reachable() bool { return r != nil && !r.down.Load() }

// heartbeat checks that the server works, and renews this replica's leases.
func (r *Redis) heartbeat(parent context.Context) {
	ctx, cancel := context.WithTimeout(parent, max(r.timeout, heartbeatTimeout))
	defer cancel()
	recovering := r.down.Load() // read first: the probe must not clear a failure that comes after it
	// A read-only or full server still answers PING, so probe with a real write.
	err := requestScript.Run(ctx, r.client, []string{keyPrefix + "probe:" + r.replica}, 60_000, 1).Err()
	if err == nil {
		err = r.renew(ctx, recovering)
	}
	switch {
	case parent.Err() != nil:
	case err != nil:
		r.markDown(err)
	case recovering:
		r.down.Store(false)
		r.logger.Info("Redis is back; limits hold across replicas again")
	}
}

func (r *Redis) markDown(err error) {
	if !r.down.Swap(true) {
		r.logger.Warn("Redis (GOCLAW_REDIS_URL) is unavailable; this replica limits by itself until it is back", "error", err)
	}
}

// run runs a script on behalf of a request. On an error it marks Redis as down and returns nil.
func (r *Redis) run(script *redis.Script, counters []counter, args ...any) []int64 {
	keys := make([]string, len(counters))
	for i, c := range counters {
		keys[i] = c.key
	}
	// Do not use the request's context: a client that disconnects must not mark Redis as down.
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	reply, err := script.Run(ctx, r.client, keys, args...).Int64Slice()
	if err != nil {
		r.markDown(err)
		return nil
	}
	return reply
}

func (r *Redis) request(counters []counter) (exceeded Level, wait time.Duration) {
	var args []any
	for _, c := range counters {
		args = append(args, c.limit, Burst(c.limit))
	}
	if denied := r.run(requestScript, counters, args...); len(denied) > 0 {
		return counters[denied[0]].level, time.Duration(denied[1]) * time.Millisecond
	}
	return "", 0
}
