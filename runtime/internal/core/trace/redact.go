package trace

import (
	"context"
	"maps"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// usersPerQuery keeps a statement well within both databases' limits on parameters.
const usersPerQuery = 1000

// Backup keeps traces from stopping a restore into a new instance, because even a stranger's request creates one.
var Backup = db.BackupRules{Automatic: db.Rows{"traces": db.AllRows, "spans": db.AllRows, "trace_counts": db.AllRows}}

// Holding describes the private text on a member's traces. Deleting the member's data redacts all of that
// text. Only traces that name a personal note are counted, because an error text alone is not personal data.
func Holding() tenant.Holding {
	return tenant.Holding{Name: "traces_of_personal_notes", Personal: true, Count: countPersonal, End: redactPersonal}
}

func countPersonal(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	return db.Count(ctx, tx, tracesOfUser(tx)+` AND own_paths <> ''`, tenantID, userID)
}

func redactPersonal(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	count, err := countPersonal(ctx, tx, tenantID, userID)
	if err != nil {
		return 0, err
	}
	return count, RedactUser(ctx, tx, tenantID, userID)
}

// Redact clears the fields that only the caller may see from the given traces and their spans.
func Redact(ctx context.Context, tx *db.Tx, tenantID string, ids []string) error {
	inClause, args := db.In(tenantID, ids)
	if _, err := tx.ExecContext(ctx, `UPDATE traces SET error = '', own_paths = '' WHERE tenant_id = $1 AND id `+inClause, args...); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `UPDATE spans SET error = '', output = '' WHERE tenant_id = $1 AND trace_id `+inClause, args...)
	return err
}

// tracesOfUser returns the SQL after FROM that selects a user's traces. $1 is the tenant id, $2 the user id.
func tracesOfUser(tx *db.Tx) string {
	return `traces` + tx.IndexedBy("traces_by_user") + ` WHERE tenant_id = $1 AND user_id = $2 AND user_id <> ''`
}

// RedactUser clears the private fields from all of a member's stored traces. Traces that any replica has yet
// to store through a Recorder are cleared then, by redactQueued. Later calls of Save and AddSpan are not redacted.
func RedactUser(ctx context.Context, tx *db.Tx, tenantID, userID string) error {
	// This UPDATE waits for any batch that holds lockRedactions' lock, so the statements below see
	// its traces.
	if _, err := tx.ExecContext(ctx, `UPDATE members SET redacted_at = $3 WHERE tenant_id = $1 AND user_id = $2`, tenantID, userID, db.Now()); err != nil {
		return err
	}
	userTraceIDs := `SELECT id FROM ` + tracesOfUser(tx)
	// This also locks each trace whose spans change below, so that pruning leaves those spans alone.
	if _, err := tx.ExecContext(ctx, `
		UPDATE traces SET error = '', own_paths = ''
		WHERE tenant_id = $1 AND id IN (`+userTraceIDs+` AND (error <> '' OR own_paths <> '' OR EXISTS (
			SELECT 1 FROM spans s WHERE s.tenant_id = $1 AND s.trace_id = traces.id AND (s.error <> '' OR s.output <> ''))))`, tenantID, userID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE spans SET error = '', output = ''
		WHERE tenant_id = $1 AND trace_id IN (`+userTraceIDs+`) AND (error <> '' OR output <> '')`, tenantID, userID)
	return err
}

// A redaction records when RedactUser last ran for a member.
type redaction struct {
	UserID  string  `db:"user_id"`
	At      db.Time `db:"redacted_at"`
	Removed bool    `db:"removed"`
}

// covers reports whether t must be redacted. For a removed member that includes traces which began
// after the redaction: a slow request may be authenticated before the removal and start after it.
func (r redaction) covers(t *Trace) bool { return r.At != 0 && (r.Removed || t.StartedAt <= r.At) }

// redactQueued clears the private fields of the traces in a batch that RedactUser missed because
// they were not stored yet. Call it in the transaction that stores the batch.
func redactQueued(ctx context.Context, tx *db.Tx, batch []*Trace) error {
	private := map[string]map[string][]*Trace{} // by tenant, then by user
	for _, t := range batch {
		if t.UserID == "" || t.Error == "" && len(t.PersonalPaths) == 0 {
			continue
		}
		if private[t.TenantID] == nil {
			private[t.TenantID] = map[string][]*Trace{}
		}
		private[t.TenantID][t.UserID] = append(private[t.TenantID][t.UserID], t)
	}
	for tenantID, byUser := range private {
		redactions, err := lockRedactions(ctx, tx, tenantID, slices.Collect(maps.Keys(byUser)))
		if err != nil {
			return err
		}
		for _, last := range redactions {
			for _, t := range byUser[last.UserID] {
				if last.covers(t) {
					t.PersonalPaths, t.Error = nil, ""
				}
			}
		}
	}
	return nil
}

// lockRedactions loads the members' redactions, and blocks RedactUser for those members until tx ends.
func lockRedactions(ctx context.Context, tx *db.Tx, tenantID string, userIDs []string) (all []redaction, err error) {
	for chunk := range slices.Chunk(userIDs, usersPerQuery) {
		inClause, args := db.In(tenantID, chunk)
		var found []redaction
		if err := tx.SelectContext(ctx, &found, `
			SELECT user_id, redacted_at, role = '' AS removed FROM members WHERE tenant_id = $1 AND user_id `+inClause+tx.ForShare(), args...); err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
