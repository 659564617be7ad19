package workflow

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/job"
)

const (
	// If a replica dies, another takes over its runs within leaseLength + pollInterval.
	leaseLength  = 6 * time.Second
	pollInterval = time.Second
	// stopGrace is how long a step in flight may continue after shutdown begins.
	stopGrace = 3 * time.Second

	// How many runs one replica executes at once: in all, and for any one tenant.
	maxConcurrent          = 64
	maxConcurrentPerTenant = 8
)

func (s *Service) wakeWorker() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// A dueRun is a run that is due and not leased. Rank is its position in its tenant's queue, from 1.
type dueRun struct {
	ID       string `db:"id"`
	TenantID string `db:"tenant_id"`
	Rank     int    `db:"turn"`
}

// Work executes runs as they become due, until ctx ends. Any number of replicas may share one
// database; each calls Work once.
func (s *Service) Work(ctx context.Context) {
	stepCtx, cancelSteps := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelSteps()
	var workers sync.WaitGroup
	active := map[string]string{} // run id to tenant id, for the runs being executed
	done := make(chan string, maxConcurrent)

	for ticks, failing := time.Tick(pollInterval), false; ctx.Err() == nil; {
		picked, err := s.pickDueRuns(ctx, active)
		if err != nil && !failing && ctx.Err() == nil {
			s.options.Logger.Warn("cannot look for workflow runs; they wait until the database answers", "error", err)
		}
		failing = err != nil
		for _, run := range picked {
			active[run.ID] = run.TenantID
			workers.Go(func() {
				s.leaseAndExecute(stepCtx, run.ID)
				done <- run.ID
			})
		}
		select {
		case id := <-done:
			delete(active, id)
		case <-s.wake:
		case <-ticks:
		case <-ctx.Done():
		}
	}
	close(s.stopping)
	defer time.AfterFunc(stopGrace, cancelSteps).Stop()
	workers.Wait()
}

// pickDueRuns chooses due runs to fill the free capacity. Tenants with the fewest active runs go first.
func (s *Service) pickDueRuns(ctx context.Context, active map[string]string) (picked []dueRun, err error) {
	var due []dueRun
	err = s.db.SelectContext(ctx, &due, `
		SELECT id, tenant_id, turn FROM (
			SELECT id, tenant_id, due_at, ROW_NUMBER() OVER (PARTITION BY tenant_id ORDER BY due_at, id) AS turn
			FROM workflow_runs WHERE due_at > 0 AND due_at <= $1) due
		WHERE turn <= $2 ORDER BY turn, due_at LIMIT $3`, db.Now(), maxConcurrentPerTenant, 2*maxConcurrent)
	perTenant := map[string]int{}
	for _, tenantID := range active {
		perTenant[tenantID]++
	}
	slices.SortStableFunc(due, func(a, b dueRun) int { return cmp.Compare(perTenant[a.TenantID]+a.Rank, perTenant[b.TenantID]+b.Rank) })
	for _, run := range due {
		if active[run.ID] == "" && perTenant[run.TenantID] < maxConcurrentPerTenant && len(active)+len(picked) < maxConcurrent {
			perTenant[run.TenantID]++
			picked = append(picked, run)
		}
	}
	return picked, err
}

// leaseAndExecute leases a run and executes it until it ends or has to wait. After an error the
// lease is left to expire, so the run is recovered just as it is after a crash.
func (s *Service) leaseAndExecute(ctx context.Context, id string) {
	var run runRow
	err := s.db.Write(ctx, func(tx *db.Tx) (err error) {
		run, err = acquireLease(ctx, tx, id)
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return // another replica leased the run first
	}
	if err == nil {
		err = runLease(id, run.Fence).Hold(ctx, s.db, func(ctx context.Context) error { return s.execute(ctx, &run) })
	}
	if err == nil || errors.Is(err, job.ErrLeaseLost) || ctx.Err() != nil {
		return
	}
	s.options.Logger.Warn("a workflow run was interrupted; it goes on when its lease ends", "run", id, "error", err)
	select { // pause, so as not to retry in a tight loop while the database rejects writes
	case <-time.After(pollInterval):
	case <-s.stopping:
	}
}

// acquireLease leases a due run. Raising the fence makes the previous holder's writes fail.
func acquireLease(ctx context.Context, tx *db.Tx, id string) (run runRow, err error) {
	err = tx.GetContext(ctx, &run, `
		UPDATE workflow_runs SET fence = fence + 1, due_at = $2 WHERE id = $1 AND due_at BETWEEN 1 AND $3 RETURNING `+runColumns,
		id, db.Now().Add(leaseLength), db.Now())
	return run, err
}

func runLease(id string, fence int64) job.Lease {
	return job.Lease{Length: leaseLength, Renew: func(ctx context.Context, tx *db.Tx) error {
		return job.Fenced(ctx, tx, `UPDATE workflow_runs SET due_at = $3 WHERE id = $1 AND fence = $2`, id, fence, db.Now().Add(leaseLength))
	}}
}
