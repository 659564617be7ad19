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
	// defaultPatience is the longest that a caller waits for Redis. Once one has
	// waited in vain, none waits until a heartbeat has gone through.
	defaultPatience = 250 * time.Millisecond
	// connectPatience is for a heartbeat, which keeps no caller waiting.
	connectPatience = 2 * time.Second
	heartbeatEvery  = time.Second
)

var (
	//go:embed request.lua
	requestSource string
	requestScript = redis.NewScript(requestSource)
)

// A counter is one budget in Redis.
type counter struct {
	key    string
	limit  int // requests a minute, or slots
	holder Holder
}

// Redis keeps the counts that replicas share. It never fails a call: while the
// server is down or silent, it allows everything at once and leaves the limiting
// to each Meter. Every time in it is the server's, so replicas' clocks may differ.
type Redis struct {
	client   *redis.Client
	patience time.Duration
	logger   *slog.Logger
	replica  string // new with each start
	down     atomic.Bool
	stop     context.CancelFunc
	beating  sync.WaitGroup

	leases leases
}

// Connect starts to share counts, at once if the server answers and else as
// soon as it does. A read timeout in options replaces the default patience.
func Connect(options redis.Options, logger *slog.Logger) *Redis {
	logging.Disable() // the library would write a line for every failed dial
	r := &Redis{patience: cmp.Or(max(options.ReadTimeout, 0), defaultPatience), logger: logger, replica: rand.Text()}
	r.leases.held = map[*lease]struct{}{}

	options.ContextTimeoutEnabled = true
	options.MaxRetries, options.DialerRetries = -1, 1 // a script that ran twice would count twice
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	r.client = redis.NewClient(&options)

	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.beat(ctx)
	r.beating.Go(func() {
		for ticks := time.Tick(heartbeatEvery); ; r.beat(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
	return r
}

// Close ends the heartbeat and the connections.
func (r *Redis) Close() {
	r.stop()
	_ = r.client.Close() // it also interrupts a heartbeat that waits
	r.beating.Wait()
}

// Reachable reports whether counts are being shared. A nil Redis never is.
func (r *Redis) Reachable() bool { return r != nil && !r.down.Load() }

// beat finds out whether the server works, and brings this replica's leases up to date.
func (r *Redis) beat(running context.Context) {
	ctx, cancel := context.WithTimeout(running, max(r.patience, connectPatience))
	defer cancel()
	recovering := r.down.Load() // a probe says nothing about a failure that comes after it
	// A read-only or full server answers PING, so the probe is a real count.
	err := requestScript.Run(ctx, r.client, []string{keyPrefix + "probe:" + r.replica}, 60_000, 1).Err()
	if err == nil {
		err = r.renew(ctx, recovering)
	}
	switch {
	case running.Err() != nil:
	case err != nil:
		r.fail(err)
	case recovering:
		r.down.Store(false)
		r.logger.Info("Redis is back; limits hold across replicas again")
	}
}

func (r *Redis) fail(err error) {
	if !r.down.Swap(true) {
		r.logger.Warn("Redis (GOCLAW_REDIS_URL) is unavailable; this replica limits by itself until it is back", "error", err)
	}
}

// ask runs a script for a caller who is waiting, and returns nil if there is no answer.
func (r *Redis) ask(script *redis.Script, counters []counter, args ...any) []int64 {
	keys := make([]string, len(counters))
	for i, c := range counters {
		keys[i] = c.key
	}
	// Not the caller's context: one who leaves says nothing about the server.
	ctx, cancel := context.WithTimeout(context.Background(), r.patience)
	defer cancel()
	answer, err := script.Run(ctx, r.client, keys, args...).Int64Slice()
	if err != nil {
		r.fail(err)
		return nil
	}
	return answer
}

func (r *Redis) request(counters []counter) (spent Holder, wait time.Duration) {
	var args []any
	for _, c := range counters {
		args = append(args, c.limit, Burst(c.limit))
	}
	if refusal := r.ask(requestScript, counters, args...); len(refusal) > 0 {
		return counters[refusal[0]].holder, time.Duration(refusal[1]) * time.Millisecond
	}
	return "", 0
}
