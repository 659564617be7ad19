package workflow

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/job"
)

const (
	// A run whose replica died is taken over within lease + pollInterval.
	lease        = 6 * time.Second
	pollInterval = time.Second
	// stopGrace is how long a step in flight may go on once the replica stops.
	stopGrace = 3 * time.Second

	// A replica works on this many runs at once, and fewer for any one tenant.
	slots       = 64
	tenantSlots = 8
)

func (s *Service) wakeWorker() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// dueRun is a run that nobody holds. Turn is its place in its tenant's queue.
type dueRun struct {
	ID       string `db:"id"`
	TenantID string `db:"tenant_id"`
	Turn     int    `db:"turn"`
}

// Work takes runs as they fall due, until ctx ends. Any number of replicas may
// work on one database; each calls Work once.
func (s *Service) Work(ctx context.Context) {
	steps, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	var working sync.WaitGroup
	held := map[string]string{} // the tenant of each run in hand
	done := make(chan string, slots)

	for ticks, failing := time.Tick(pollInterval), false; ctx.Err() == nil; {
		chosen, err := s.choose(ctx, held)
		if err != nil && !failing && ctx.Err() == nil {
			s.options.Logger.Warn("cannot look for workflow runs; they wait until the database answers", "error", err)
		}
		failing = err != nil
		for _, run := range chosen {
			held[run.ID] = run.TenantID
			working.Go(func() {
				s.hold(steps, run.ID)
				done <- run.ID
			})
		}
		select {
		case id := <-done:
			delete(held, id)
		case <-s.wake:
		case <-ticks:
		case <-ctx.Done():
		}
	}
	close(s.stopping)
	defer time.AfterFunc(stopGrace, cutOff).Stop()
	working.Wait()
}

// choose gives the free slots to the tenants that have the fewest.
func (s *Service) choose(ctx context.Context, held map[string]string) (chosen []dueRun, err error) {
	var due []dueRun
	err = s.db.SelectContext(ctx, &due, `
		SELECT id, tenant_id, turn FROM (
			SELECT id, tenant_id, due_at, ROW_NUMBER() OVER (PARTITION BY tenant_id ORDER BY due_at, id) AS turn
			FROM workflow_runs WHERE due_at > 0 AND due_at <= $1) due
		WHERE turn <= $2 ORDER BY turn, due_at LIMIT $3`, db.Now(), tenantSlots, 2*slots)
	inHand := map[string]int{}
	for tenantID := range maps.Values(held) {
		inHand[tenantID]++
	}
	slices.SortStableFunc(due, func(a, b dueRun) int { return cmp.Compare(inHand[a.TenantID]+a.Turn, inHand[b.TenantID]+b.Turn) })
	for _, run := range due {
		if held[run.ID] == "" && inHand[run.TenantID] < tenantSlots && len(held)+len(chosen) < slots {
			inHand[run.TenantID]++
			chosen = append(chosen, run)
		}
	}
	return chosen, err
}

// hold leases a run and takes it as far as it goes. On an error the lease runs
// out, which is the same as a crash and is recovered from in the same way.
func (s *Service) hold(ctx context.Context, id string) {
	var run runRow
	err := s.db.Write(ctx, func(tx *db.Tx) (err error) {
		run, err = take(ctx, tx, id)
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return // another replica was quicker
	}
	if err == nil {
		err = leaseOf(id, run.Fence).Hold(ctx, s.db, func(ctx context.Context) error { return s.execute(ctx, &run) })
	}
	if err == nil || errors.Is(err, job.ErrLeaseLost) || ctx.Err() != nil {
		return
	}
	s.options.Logger.Warn("a workflow run was interrupted; it goes on when its lease ends", "run", id, "error", err)
	select { // a database that refuses writes must not be asked in a tight loop
	case <-time.After(pollInterval):
	case <-s.stopping:
	}
}

// take leases a run that is due, and shuts out whoever held it before.
func take(ctx context.Context, tx *db.Tx, id string) (run runRow, err error) {
	err = tx.GetContext(ctx, &run, `
		UPDATE workflow_runs SET fence = fence + 1, due_at = $2 WHERE id = $1 AND due_at BETWEEN 1 AND $3 RETURNING `+runColumns,
		id, db.Now().Add(lease), db.Now())
	return run, err
}

func leaseOf(id string, fence int64) job.Lease {
	return job.Lease{Length: lease, Renew: func(ctx context.Context, tx *db.Tx) error {
		return job.Fenced(ctx, tx, `UPDATE workflow_runs SET due_at = $3 WHERE id = $1 AND fence = $2`, id, fence, db.Now().Add(lease))
	}}
}
