package trace

import (
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// pruneBatchSize keeps each delete transaction short, so that other writes do not wait long.
const pruneBatchSize = 2000

// Prune deletes the finished traces that began before the cutoff, with their spans and counts.
func Prune(ctx context.Context, database *db.DB, cutoff time.Time) error {
	var tenants []string
	if err := database.SelectContext(ctx, &tenants, `SELECT id FROM tenants`); err != nil {
		return err
	}
	for _, tenantID := range tenants {
		for more := true; more; {
			var err error
			if more, err = pruneBatch(ctx, database, tenantID, db.FirstIDAt(cutoff)); err != nil {
				return err
			}
		}
		if err := pruneCounts(ctx, database, tenantID, db.At(cutoff)); err != nil {
			return err
		}
	}
	return nil
}

// pruneCounts deletes buckets that end by the cutoff, and minute buckets too old for the last hour's chart.
func pruneCounts(ctx context.Context, database *db.DB, tenantID string, cutoff db.Time) error {
	return database.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM trace_counts WHERE tenant_id = $1 AND (start + width <= $2 OR width = $3 AND start < $4)`,
			tenantID, cutoff, time.Minute.Milliseconds(), db.Now().Add(-2*time.Hour))
		return err
	})
}

func pruneBatch(ctx context.Context, database *db.DB, tenantID, beforeID string) (more bool, err error) {
	err = database.Write(ctx, func(tx *db.Tx) error {
		// Waiting for a trace that is being redacted could deadlock, so it is left for the next pruning.
		var ids []string
		err := tx.SelectContext(ctx, &ids, `SELECT id FROM traces WHERE tenant_id = $1 AND id < $2 AND status <> 'running' ORDER BY id LIMIT $3`+
			tx.ForUpdateSkipLocked(), tenantID, beforeID, pruneBatchSize)
		if more = len(ids) == pruneBatchSize; err != nil || len(ids) == 0 {
			return err
		}
		inClause, args := db.In(tenantID, ids)
		if _, err := tx.ExecContext(ctx, `DELETE FROM spans WHERE tenant_id = $1 AND trace_id `+inClause, args...); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM traces WHERE tenant_id = $1 AND id `+inClause, args...)
		return err
	})
	return more, err
}
