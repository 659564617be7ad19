package chat

import (
	"context"
	"slices"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// The clauses that choose conversations to erase.
const (
	withID = ` WHERE tenant_id = $1 AND id = $2`
	ofUser = ` WHERE tenant_id = $1 AND owner = '` + userOwner + `' || $2`
)

// Delete deletes a conversation, and what its traces hold of it. Its version is its number of turns.
func (s *Service) Delete(ctx context.Context, p access.Principal, id string, precondition db.Precondition) error {
	row, err := s.findToChange(ctx, p, id)
	if err != nil {
		return err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		// The lock keeps a turn from beginning between the check and the deletion.
		err := tx.GetContext(ctx, &row, `UPDATE conversations SET updated_at = updated_at WHERE id = $1 RETURNING turn_count, last_turn_id`, id)
		if err != nil {
			return db.OrNotFound(err, "conversation not found")
		}
		if err := precondition.Check(tx, id, int64(row.TurnCount)); err != nil {
			return err
		}
		if _, err := erase(ctx, tx, p.TenantID, withID, id); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "conversation.delete", id)
	})
	if err == nil && !precondition.ValidateOnly {
		s.roster.cancel(row.LastTurnID)
	}
	return err
}

// Holding is a member's conversations, for the removal of a member to count or delete.
func Holding() tenant.Holding {
	return tenant.Holding{
		Name: "conversations", Personal: true, Count: tenant.CountRows(`conversations` + ofUser),
		End: func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
			return erase(ctx, tx, tenantID, ofUser, userID)
		},
	}
}

// Prune deletes the conversations that workflows began and that were last used before the cutoff.
func (s *Service) Prune(ctx context.Context, cutoff time.Time) error {
	_, err := s.drop(ctx, `SELECT id, tenant_id FROM conversations WHERE channel = $1 AND updated_at < $2`, trace.ChannelWorkflow, db.At(cutoff))
	return err
}

// drop deletes the conversations that a query finds, one at a time so that no other write is held up.
func (s *Service) drop(ctx context.Context, query string, arguments ...any) (int, error) {
	var stale []struct {
		ID       string `db:"id"`
		TenantID string `db:"tenant_id"`
	}
	err := s.db.SelectContext(ctx, &stale, query, arguments...)
	for i := 0; i < len(stale) && err == nil; i++ {
		err = s.db.Write(ctx, func(tx *db.Tx) error {
			_, err := erase(ctx, tx, stale[i].TenantID, withID, stale[i].ID)
			return err
		})
	}
	return len(stale), err
}

// erase deletes the conversations that the clause chooses for the value. They have one owner.
func erase(ctx context.Context, tx *db.Tx, tenantID, chosen, value string) (int64, error) {
	// The conversations are locked first, as a turn that begins locks them.
	var owners []string
	err := tx.SelectContext(ctx, &owners, `UPDATE conversations SET updated_at = updated_at`+chosen+` RETURNING owner`, tenantID, value)
	if err != nil || len(owners) == 0 {
		return 0, err
	}
	var turns []struct {
		leased

		Size int64 `db:"stored_size"`
	}
	if err := tx.SelectContext(ctx, &turns, `
		DELETE FROM turns WHERE conversation_id IN (SELECT id FROM conversations`+chosen+`) RETURNING stored_size, `+leasedColumns, tenantID, value); err != nil {
		return 0, err
	}
	var ids []string
	var freed int64
	for _, turn := range turns {
		freed += turn.Size
		if ids = append(ids, turn.ID); turn.Until == 0 {
			continue
		}
		if err := turn.endTrace(ctx, tx, errCancelled); err != nil {
			return 0, err
		}
	}
	for some := range slices.Chunk(ids, 1000) {
		if err := trace.Redact(ctx, tx, tenantID, some); err != nil {
			return 0, err
		}
	}
	erased, err := tx.Change(ctx, `DELETE FROM conversations`+chosen, tenantID, value)
	if err != nil || freed == 0 {
		return erased, err
	}
	return erased, charge(ctx, tx, tenantID, owners[0], -freed)
}
