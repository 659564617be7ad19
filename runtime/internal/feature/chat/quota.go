package chat

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// turnOverhead is what a turn's rows count for beside its text, so that short turns are bounded too.
const turnOverhead = 1 << 10

// makeRoom refuses a turn once its owner or tenant has stored all that it may.
// Those of the owner's conversations that workflows began go first, oldest first; no other is ever dropped.
func (s *Service) makeRoom(ctx context.Context, p access.Principal) error {
	for {
		full := s.checkStorage(ctx, p)
		if !fault.Is(full, fault.KindConflict) {
			return full
		}
		dropped, err := s.drop(ctx, `
			SELECT c.id, c.tenant_id FROM conversations c JOIN turns t ON t.id = c.last_turn_id
			WHERE c.tenant_id = $1 AND c.owner = $2 AND c.channel = $3 AND c.turn_count = 1 AND t.lease_until = 0
			ORDER BY c.last_turn_id LIMIT 20`, p.TenantID, ownerOf(p), trace.ChannelWorkflow)
		if err != nil {
			return err
		} else if dropped == 0 {
			return full
		}
	}
}

func (s *Service) checkStorage(ctx context.Context, p access.Principal) error {
	var ofOwner, ofTenant int64
	err := s.db.QueryRowxContext(ctx, `
		SELECT COALESCE(SUM(size) FILTER (WHERE owner = $2), 0), COALESCE(SUM(size), 0) FROM conversation_usage WHERE tenant_id = $1`,
		p.TenantID, ownerOf(p)).Scan(&ofOwner, &ofTenant)
	full := func(whose string, limit int, setting string) error {
		return fault.New(fault.KindConflict, "conversation_storage_full",
			"%s conversations take up the %d MiB that %s allows; delete some with `dewee conversations delete`", whose, limit, setting)
	}
	switch limits := s.options.Limits; {
	case err != nil:
		return err
	case ofOwner>>20 >= int64(limits.StoredMiBPerUser):
		return full("your", limits.StoredMiBPerUser, "GOCLAW_TURNS_STORED_MIB_PER_USER")
	case ofTenant>>20 >= int64(limits.StoredMiBPerTenant):
		return full("this workspace's", limits.StoredMiBPerTenant, "GOCLAW_TURNS_STORED_MIB_PER_TENANT")
	}
	return nil
}

// charge adds to what an owner has stored. It comes last in a transaction, since all their turns share the row.
func charge(ctx context.Context, tx *db.Tx, tenantID, owner string, size int64) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO conversation_usage (tenant_id, owner, size) VALUES ($1, $2, $3)
		ON CONFLICT (tenant_id, owner) DO UPDATE SET size = conversation_usage.size + excluded.size`, tenantID, owner, size)
	if err == nil && size < 0 { // so that nothing names a member whose data is deleted
		_, err = tx.ExecContext(ctx, `DELETE FROM conversation_usage WHERE tenant_id = $1 AND owner = $2 AND size = 0`, tenantID, owner)
	}
	return err
}
