package workflow

import (
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

const (
	// Retention is how long a finished run is kept.
	Retention = 30 * 24 * time.Hour
	// pruneBatchSize keeps each deletion short, so that it does not block other writes.
	pruneBatchSize = 20
)

func deleteOldestRuns(ctx context.Context, tx *db.Tx, tenantID string, finishedBy db.Time) (int64, error) {
	return tx.ExecCount(ctx, `
		DELETE FROM workflow_runs WHERE id IN (
			SELECT id FROM workflow_runs WHERE tenant_id = $1 AND finished_at BETWEEN 1 AND $2 ORDER BY finished_at LIMIT $3)`,
		tenantID, finishedBy, pruneBatchSize)
}

// Prune deletes the runs that finished before the cutoff.
func (s *Service) Prune(ctx context.Context, cutoff time.Time) error {
	var tenants []string
	err := s.db.SelectContext(ctx, &tenants, `SELECT DISTINCT tenant_id FROM workflow_runs WHERE finished_at BETWEEN 1 AND $1`, db.At(cutoff))
	for _, tenantID := range tenants {
		for deleted := int64(pruneBatchSize); deleted == pruneBatchSize && err == nil; {
			err = s.db.Write(ctx, func(tx *db.Tx) (err error) {
				deleted, err = deleteOldestRuns(ctx, tx, tenantID, db.At(cutoff))
				return err
			})
		}
	}
	return err
}

// Holding lets the tenant service count or delete a member's runs when the member is removed.
func Holding() tenant.Holding {
	return tenant.Holding{Name: "workflow_runs", Personal: true, Count: tenant.CountRows(runsOfUser), End: deleteRuns}
}

const runsOfUser = `workflow_runs WHERE tenant_id = $1 AND user_id = $2 AND user_id <> ''`

func deleteRuns(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	var deleted []runRow
	err := tx.SelectContext(ctx, &deleted, `DELETE FROM `+runsOfUser+` RETURNING id, started_at, finished_at`, tenantID, userID)
	for _, run := range deleted {
		if run.FinishedAt == 0 && err == nil { // end the trace, or it would never be pruned
			err = trace.Save(ctx, tx, &trace.Trace{
				TenantID: tenantID, ID: run.ID, Status: trace.Cancelled, Reason: "member_removed", Duration: trace.Since(run.StartedAt.Std()),
			})
		}
	}
	return int64(len(deleted)), err
}
