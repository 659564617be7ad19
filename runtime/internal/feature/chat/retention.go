package chat

import (
	"context"
	"slices"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// WHERE clauses for deleteConversations.
const (
	whereID   = ` WHERE tenant_id = $1 AND id = $2`
	whereUser = ` WHERE tenant_id = $1 AND owner = '` + userOwnerPrefix + `' || $2`
)

// Delete deletes a conversation and redacts its traces. The precondition's version is the number of turns.
func (s *Service) Delete(ctx context.Context, p access.Principal, id string, precondition db.Precondition) error {
	row, err := s.findForWrite(ctx, p, id)
	if err != nil {
		return err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		// This no-op UPDATE locks the row, so no turn can begin between the check and the deletion.
		err := tx.GetContext(ctx, &row, `UPDATE conversations SET updated_at = updated_at WHERE id = $1 RETURNING turn_count, last_turn_id`, id)
		if err != nil {
			return db.OrNotFound(err, "conversation not found")
		}
		if err := precondition.Check(tx, id, int64(row.TurnCount)); err != nil {
			return err
		}
		if _, err := deleteConversations(ctx, tx, p.TenantID, whereID, id); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "conversation.delete", id)
	})
	if err == nil && !precondition.ValidateOnly {
		s.active.cancel(row.LastTurnID)
	}
	return err
}

// Holding lets the tenant service count and delete a member's conversations when it removes the member.
func Holding() tenant.Holding {
	return tenant.Holding{
		Name: "conversations", Personal: true, Count: tenant.CountRows(`conversations` + whereUser),
		End: func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
			return deleteConversations(ctx, tx, tenantID, whereUser, userID)
		},
	}
}

// Prune deletes the conversations that workflows began and that were last used before the cutoff.
func (s *Service) Prune(ctx context.Context, cutoff time.Time) error {
	_, err := s.deleteMatching(ctx, `SELECT id, tenant_id FROM conversations WHERE channel = $1 AND updated_at < $2`, trace.ChannelWorkflow, db.At(cutoff))
	return err
}

// deleteMatching deletes the conversations that query selects, and returns how many it
// selected. Each gets its own transaction, so that other writes are not blocked for long.
func (s *Service) deleteMatching(ctx context.Context, query string, arguments ...any) (int, error) {
	var matches []struct {
		ID       string `db:"id"`
		TenantID string `db:"tenant_id"`
	}
	err := s.db.SelectContext(ctx, &matches, query, arguments...)
	for i := 0; i < len(matches) && err == nil; i++ {
		err = s.db.Write(ctx, func(tx *db.Tx) error {
			_, err := deleteConversations(ctx, tx, matches[i].TenantID, whereID, matches[i].ID)
			return err
		})
	}
	return len(matches), err
}

// deleteConversations deletes the conversations that match where, with tenantID as $1 and value
// as $2. They must all have the same owner.
func deleteConversations(ctx context.Context, tx *db.Tx, tenantID, where, value string) (int64, error) {
	// Lock the conversations before their turns, in the same order as turn.begin.
	var owners []string
	err := tx.SelectContext(ctx, &owners, `UPDATE conversations SET updated_at = updated_at`+where+` RETURNING owner`, tenantID, value)
	if err != nil || len(owners) == 0 {
		return 0, err
	}
	var turns []struct {
		turnLease

		Size int64 `db:"stored_size"`
	}
	if err := tx.SelectContext(ctx, &turns, `
		DELETE FROM turns WHERE conversation_id IN (SELECT id FROM conversations`+where+`) RETURNING stored_size, `+leaseColumns, tenantID, value); err != nil {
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
	for batch := range slices.Chunk(ids, 1000) {
		if err := trace.Redact(ctx, tx, tenantID, batch); err != nil {
			return 0, err
		}
	}
	deleted, err := tx.ExecCount(ctx, `DELETE FROM conversations`+where, tenantID, value)
	if err != nil || freed == 0 {
		return deleted, err
	}
	return deleted, addUsage(ctx, tx, tenantID, owners[0], -freed)
}

// turnOverheadBytes is added to each turn's stored size, so that the quota also limits very short turns.
const turnOverheadBytes = 1 << 10

// ensureQuota fails if the owner or the tenant has used up its storage quota. It first tries to free
// space by deleting the owner's one-turn workflow conversations, oldest first. It deletes no others.
func (s *Service) ensureQuota(ctx context.Context, p access.Principal) error {
	for {
		quotaErr := s.checkQuota(ctx, p)
		if !fault.Is(quotaErr, fault.KindConflict) {
			return quotaErr
		}
		deleted, err := s.deleteMatching(ctx, `
			SELECT c.id, c.tenant_id FROM conversations c JOIN turns t ON t.id = c.last_turn_id
			WHERE c.tenant_id = $1 AND c.owner = $2 AND c.channel = $3 AND c.turn_count = 1 AND t.lease_until = 0
			ORDER BY c.last_turn_id LIMIT 20`, p.TenantID, ownerOf(p), trace.ChannelWorkflow)
		if err != nil {
			return err
		} else if deleted == 0 {
			return quotaErr
		}
	}
}

func (s *Service) checkQuota(ctx context.Context, p access.Principal) error {
	var ownerBytes, tenantBytes int64
	err := s.db.QueryRowxContext(ctx, `
		SELECT COALESCE(SUM(size) FILTER (WHERE owner = $2), 0), COALESCE(SUM(size), 0) FROM conversation_usage WHERE tenant_id = $1`,
		p.TenantID, ownerOf(p)).Scan(&ownerBytes, &tenantBytes)
	exceeded := func(whose string, limit int, setting string) error {
		return fault.New(fault.KindConflict, "conversation_storage_full",
			"%s conversations take up the %d MiB that %s allows; delete some with `dewee conversations delete`", whose, limit, setting)
	}
	switch limits := s.options.Limits; {
	case err != nil:
		return err
	case ownerBytes>>20 >= int64(limits.StoredMiBPerUser):
		return exceeded("your", limits.StoredMiBPerUser, "GOCLAW_TURNS_STORED_MIB_PER_USER")
	case tenantBytes>>20 >= int64(limits.StoredMiBPerTenant):
		return exceeded("this workspace's", limits.StoredMiBPerTenant, "GOCLAW_TURNS_STORED_MIB_PER_TENANT")
	}
	return nil
}

// addUsage adds size, which may be negative, to an owner's stored bytes. Call it last in a
// transaction, because it locks a row that all of the owner's turns need.
func addUsage(ctx context.Context, tx *db.Tx, tenantID, owner string, size int64) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO conversation_usage (tenant_id, owner, size) VALUES ($1, $2, $3)
		ON CONFLICT (tenant_id, owner) DO UPDATE SET size = conversation_usage.size + excluded.size`, tenantID, owner, size)
	if err == nil && size < 0 { // leave no row that names a member whose data was deleted
		_, err = tx.ExecContext(ctx, `DELETE FROM conversation_usage WHERE tenant_id = $1 AND owner = $2 AND size = 0`, tenantID, owner)
	}
	return err
}
