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
	const expired = `SELECT id FROM traces WHERE tenant_id = $1 AND id < $2 AND status <> 'running' ORDER BY id LIMIT $3`
	err = database.Write(ctx, func(tx *db.Tx) error {
		// Redact locks traces and then their spans. Locking in any other order here could deadlock with it.
		if _, err := tx.ExecContext(ctx, `DELETE FROM spans WHERE tenant_id = $1 AND trace_id IN (`+expired+tx.ForUpdate()+`)`, tenantID, beforeID, pruneBatchSize); err != nil {
			return err
		}
		deleted, err := tx.ExecCount(ctx, `DELETE FROM traces WHERE tenant_id = $1 AND id IN (`+expired+`)`, tenantID, beforeID, pruneBatchSize)
		more = deleted == pruneBatchSize
		return err
	})
	return more, err
}
