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

// Backup allows for traces, which a stranger's request leaves too.
var Backup = db.BackupRules{Automatic: db.Rows{"traces": db.AllRows, "spans": db.AllRows, "trace_counts": db.AllRows}}

// Holding is the private text on a member's traces, for the removal of a member to
// count or delete. All of it is deleted, but only traces that name a personal note
// are counted: a call that failed does not give someone personal data.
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

// Redact deletes from saved traces all that only their caller may see.
func Redact(ctx context.Context, tx *db.Tx, tenantID string, ids []string) error {
	among, arguments := db.In(tenantID, ids)
	if _, err := tx.ExecContext(ctx, `UPDATE traces SET error = '', own_paths = '' WHERE tenant_id = $1 AND id `+among, arguments...); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `UPDATE spans SET error = '', output = '' WHERE tenant_id = $1 AND trace_id `+among, arguments...)
	return err
}

// tracesOfUser follows FROM, and takes a tenant and a user id.
func tracesOfUser(tx *db.Tx) string {
	return `traces` + tx.IndexedBy("traces_by_user") + ` WHERE tenant_id = $1 AND user_id = $2 AND user_id <> ''`
}

// RedactUser deletes from a member's traces all that only they may see. That includes
// the calls that are under way or queued on any replica: see redactQueued.
func RedactUser(ctx context.Context, tx *db.Tx, tenantID, userID string) error {
	// This waits for any batch that has read the member's row, so the statements below see that batch.
	if _, err := tx.ExecContext(ctx, `UPDATE members SET redacted_at = $3 WHERE tenant_id = $1 AND user_id = $2`, tenantID, userID, db.Now()); err != nil {
		return err
	}
	theirs := `SELECT id FROM ` + tracesOfUser(tx)
	if _, err := tx.ExecContext(ctx, `
		UPDATE traces SET error = '', own_paths = ''
		WHERE tenant_id = $1 AND id IN (`+theirs+` AND (error <> '' OR own_paths <> ''))`, tenantID, userID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE spans SET error = '', output = ''
		WHERE tenant_id = $1 AND trace_id IN (`+theirs+`) AND (error <> '' OR output <> '')`, tenantID, userID)
	return err
}

// A redaction is the last time that RedactUser ran for a member.
type redaction struct {
	UserID  string  `db:"user_id"`
	At      db.Time `db:"redacted_at"`
	Removed bool    `db:"removed"`
}

// covers reports whether a trace should lose its text. One of a removed member may
// have begun later, if the request was admitted before the removal and was slow to arrive.
func (r redaction) covers(t *Trace) bool { return r.At != 0 && (r.Removed || t.StartedAt <= r.At) }

// redactQueued takes the private text off the traces in a batch that RedactUser could
// not reach, because they had not been stored yet. Call it in the transaction that stores them.
func redactQueued(ctx context.Context, tx *db.Tx, batch []*Trace) error {
	private := map[string]map[string][]*Trace{} // by tenant, then by user
	for _, t := range batch {
		if t.UserID == "" || t.Error == "" && len(t.OwnPaths) == 0 {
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
					t.OwnPaths, t.Error = nil, ""
				}
			}
		}
	}
	return nil
}

// lockRedactions reads some members' redactions, and holds off new ones until tx ends.
func lockRedactions(ctx context.Context, tx *db.Tx, tenantID string, userIDs []string) (all []redaction, err error) {
	for some := range slices.Chunk(userIDs, usersPerQuery) {
		among, arguments := db.In(tenantID, some)
		var found []redaction
		if err := tx.SelectContext(ctx, &found, `
			SELECT user_id, redacted_at, role = '' AS removed FROM members WHERE tenant_id = $1 AND user_id `+among+tx.ForShare(), arguments...); err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
