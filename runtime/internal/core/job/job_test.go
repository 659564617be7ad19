package job

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func schedule(t *testing.T, database *db.DB, name, key string, due db.Time) {
	t.Helper()
	assert.NoError(t, database.Write(t.Context(), func(tx *db.Tx) error { Schedule(t.Context(), tx, name, key, due); return nil }))
}

func statusOf(t *testing.T, database *db.DB, name string) Status {
	t.Helper()
	status, err := Get(t.Context(), database, name, "")
	assert.NoError(t, err)
	return status
}

func exec(t *testing.T, database *db.DB, statement string) {
	t.Helper()
	assert.NoError(t, database.Write(t.Context(), func(tx *db.Tx) error { return assert.ErrorOf(tx.ExecContext(t.Context(), statement)) }))
}

// startReplica runs the kinds until stop is called, or the test ends.
func startReplica(t *testing.T, database *db.DB, kinds ...Kind) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() { NewRunner(database, slog.New(slog.DiscardHandler), kinds...).Run(ctx) })
	stop = func() { cancel(); working.Wait() }
	t.Cleanup(stop)
	return stop
}

// pass moves synctest's clock on, and lets the replicas do all that is then due.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestEachJobRunsOnceAmongReplicas(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		keys := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
		for _, key := range keys {
			schedule(t, database, "work", key, db.Now())
		}
		schedule(t, database, "work", "later", db.Now().Add(time.Hour))
		schedule(t, database, "unknown", "", db.Now())

		ran := make(chan string, 100)
		kind := Kind{Name: "work", Work: func(_ context.Context, run *Run) error { ran <- run.Key; return nil }}
		stops := []func(){startReplica(t, database, kind), startReplica(t, database, kind), startReplica(t, database, kind)}
		var got []string
		for range keys {
			got = append(got, <-ran)
		}
		for _, stop := range stops {
			stop()
		}
		assert.DeepEqual(t, "keys", slices.Sorted(slices.Values(got)), keys)
		assert.Equal(t, "further runs", len(ran), 0)
		assert.Equal(t, "a job of another kind is still due", statusOf(t, database, "unknown").DueAt > 0, true)
	})
}

func TestTheLongestWaitingJobIsFirstAndTheEarliestTimeWins(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		schedule(t, database, "work", "a", 30)
		schedule(t, database, "work", "b", 20)
		schedule(t, database, "work", "b", 40)
		schedule(t, database, "work", "c", 50)
		schedule(t, database, "work", "c", 10)
		for _, key := range []string{"c", "b", "a"} {
			assert.Equal(t, "key", assert.Must(claim(t.Context(), database, Kind{Name: "work"})).Key, key)
		}
	})
}

func TestAReplicaThatLostItsLeaseCommitsNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, kind := t.Context(), Kind{Name: "work"}
		schedule(t, database, "work", "", db.Now())
		stalled := assert.Must(claim(ctx, database, kind))
		schedule(t, database, "work", "", db.Now())
		assert.Equal(t, "claiming a held job", assert.ErrorOf(claim(ctx, database, kind)), sql.ErrNoRows)

		exec(t, database, `UPDATE jobs SET held_until = 1, due_at = 0`)
		assert.Equal(t, "claiming an abandoned job at once", assert.ErrorOf(claim(ctx, database, kind)), sql.ErrNoRows)
		exec(t, database, `UPDATE jobs SET held_until = 1`) // the wait for its retry is over
		successor := assert.Must(claim(ctx, database, kind))
		change := func(tx *db.Tx) error { Schedule(ctx, tx, "effect", "", 0); return nil }
		assert.Equal(t, "a late write", stalled.Write(ctx, change), ErrLeaseLost)
		assert.Equal(t, "a late outcome", stalled.finish(ctx, errors.New("late")), ErrLeaseLost)
		assert.Contains(t, assert.ErrorOf(Get(ctx, database, "effect", "")).Error(), "never been scheduled")

		successor.SetProgress(Progress{Done: 3, Total: 7})
		assert.NoError(t, successor.Write(ctx, change))
		assert.Equal(t, "the effect", statusOf(t, database, "effect").DueAt, 1)
		status := statusOf(t, database, "work")
		assert.Equal(t, "status", status, Status{
			Running: true, Progress: Progress{Done: 3, Total: 7}, Failures: 1, LastError: errAbandoned.Error(), FinishedAt: status.FinishedAt,
		})
	})
}

func TestAJobThatIsScheduledWhileItRunsIsRunAgain(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, kind := t.Context(), Kind{Name: "work", Every: time.Hour}
		schedule(t, database, "work", "", db.Now())
		first := assert.Must(claim(ctx, database, kind))
		schedule(t, database, "work", "", db.Now())
		assert.NoError(t, first.finish(ctx, nil))
		assert.NoError(t, assert.Must(claim(ctx, database, kind)).finish(ctx, nil))
		assert.Equal(t, "a third run", assert.ErrorOf(claim(ctx, database, kind)), sql.ErrNoRows)
	})
}

func TestAFailingJobWaitsHoweverOftenItIsScheduledAndHoldsUpNoOther(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, kind := t.Context(), Kind{Name: "work"}
		schedule(t, database, "work", "", 1)
		schedule(t, database, "work", "other", db.Now())
		exec(t, database, `UPDATE jobs SET failures = 20, fence = 'a replica that died', held_until = 2 WHERE key = ''`)
		assert.Equal(t, "claiming the abandoned job", assert.ErrorOf(claim(ctx, database, kind)), sql.ErrNoRows)
		schedule(t, database, "work", "", 1)
		assert.Equal(t, "the next job", assert.Must(claim(ctx, database, kind)).Key, "other")
		assert.Equal(t, "a job after that", assert.ErrorOf(claim(ctx, database, kind)), sql.ErrNoRows)
		status := statusOf(t, database, "work")
		assert.Equal(t, "failures", status.Failures, 21)
		assert.Equal(t, "the retry is far off", status.DueAt > db.Now().Add(slowestRetry/2), true)
	})
}

func TestAWriteThatSchedulesAJobDoesNotBlockItsRun(t *testing.T) {
	ctx, database := t.Context(), dbtest.Postgres(t)
	schedule(t, database, "work", "", db.Now())
	run := assert.Must(claim(ctx, database, Kind{Name: "work"}))
	assert.NoError(t, database.Write(ctx, func(tx *db.Tx) error {
		Schedule(ctx, tx, "work", "", 1)
		return run.Write(ctx, func(other *db.Tx) error {
			return assert.ErrorOf(other.ExecContext(ctx, `SET LOCAL lock_timeout = 1000`))
		})
	}))
	assert.Equal(t, "due", statusOf(t, database, "work").DueAt, 1)
}

func TestAPeriodicJobRunsAtEachStartAndThenOnceAPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database := dbtest.SQLite(t)
		var runs atomic.Int64
		kind := Kind{Name: "work", Every: time.Minute, Work: func(context.Context, *Run) error { runs.Add(1); return nil }}
		for started := range int64(2) {
			startReplica(t, database, kind)
			pass(time.Second)
			assert.Equal(t, "runs after a start", runs.Load(), started+1)
		}
		pass(3 * time.Minute)
		assert.Equal(t, "runs on two replicas", runs.Load(), 5)
	})
}

func TestErrorsAndPanicsAreStoredAndRetriedEverLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database, began := dbtest.SQLite(t), time.Now()
		var attempts []time.Duration
		stop := startReplica(t, database, Hourly("work", func(context.Context) error {
			switch attempts = append(attempts, time.Since(began)); len(attempts) {
			case 1:
				return errors.New("no luck")
			case 2:
				panic("out of range")
			}
			return nil
		}))
		pass(0)
		assert.Contains(t, statusOf(t, database, "work").LastError, "luck")
		pass(firstRetry)
		status := statusOf(t, database, "work")
		assert.Equal(t, "last error", status.LastError, "panic: out of range")
		assert.Equal(t, "failures", status.Failures, 2)
		pass(time.Minute)
		stop()
		assert.Prints(t, "attempts", attempts, "[0s 1s 3s]")
		finished := db.At(began.Add(3 * time.Second))
		assert.Equal(t, "status", statusOf(t, database, "work"), Status{FinishedAt: finished, DueAt: finished.Add(time.Hour)})
		assert.Equal(t, "the slowest retry", retryDelay(1000), time.Hour)
	})
}

func TestAnyErrorTextCanBeStored(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		schedule(t, database, "work", "", db.Now())
		assert.NoError(t, assert.Must(claim(t.Context(), database, Kind{Name: "work"})).finish(t.Context(), errors.New("no\x00 luck\xff")))
		assert.Contains(t, statusOf(t, database, "work").LastError, "luck")
	})
}

func TestALongRunKeepsItsLeaseUntilItsReplicaStopsOrIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database := dbtest.SQLite(t)
		var begun, ended atomic.Int64
		kind := Kind{Name: "work", Work: func(ctx context.Context, run *Run) error {
			run.SetProgress(Progress{Done: begun.Add(1), Total: 9})
			<-ctx.Done()
			ended.Add(1)
			return ctx.Err()
		}}
		schedule(t, database, "work", "", db.Now())
		stopFirst := startReplica(t, database, kind)
		pass(time.Second)
		startReplica(t, database, kind)
		pass(5 * leaseLength)
		assert.Equal(t, "after five leases", statusOf(t, database, "work"), Status{Running: true, Progress: Progress{Done: 1, Total: 9}})

		stopFirst()
		pass(pollInterval)
		assert.Equal(t, "runs begun a second after the stop", begun.Load(), 2)
		assert.Equal(t, "failures", statusOf(t, database, "work").Failures, 0)

		exec(t, database, `UPDATE jobs SET fence = 'another replica'`)
		pass(leaseLength / 2)
		assert.Equal(t, "runs ended", ended.Load(), 2)
		assert.Equal(t, "failures", statusOf(t, database, "work").Failures, 0)
	})
}
