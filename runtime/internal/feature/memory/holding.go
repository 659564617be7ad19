package memory

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Holding is a member's personal memory, in every agent, for the removal of a
// member to count or delete.
func Holding() tenant.Holding {
	return tenant.Holding{Name: "memory_documents", Personal: true, End: deletePersonal}
}

// requireMember keeps a personal write that was admitted before its author's removal
// from committing after it. The caller holds the agent's lock, which a removal takes too.
func requireMember(ctx context.Context, tx *db.Tx, p access.Principal) error {
	if p.Operator {
		return nil
	}
	_, err := tenant.FindMember(ctx, tx, p, p.UserID)
	return err
}

func deletePersonal(ctx context.Context, tx *db.Tx, tenantID, userID string) (count int64, err error) {
	if userID == "" {
		return 0, nil // no user: these would be the shared documents
	}
	// Every agent is locked before the usage row, the order in which writers take them.
	var agents []struct {
		ID   string `db:"id"`
		Next int64  `db:"next"`
	}
	err = tx.SelectContext(ctx, &agents, `
		UPDATE agents SET memory_version = memory_version WHERE tenant_id = $1 RETURNING id, memory_version + 1 AS next`, tenantID)
	if err != nil {
		return 0, err
	}
	var freed int64
	for _, agent := range agents {
		var deleted []Info
		owner := Name{UserID: userID}
		err := tx.SelectContext(ctx, &deleted, `
			DELETE FROM memory_documents WHERE key > $1 AND key < $2 RETURNING path, size`, owner.key(agent.ID), beyond(owner.key(agent.ID)))
		if err != nil {
			return 0, err
		}
		if err := forgetSyncs(ctx, tx, agent.ID, userID); err != nil {
			return 0, err
		}
		// Tombstones hold paths, which are personal too. One without a path replaces them.
		forgotten, err := tx.Change(ctx, `DELETE FROM memory_tombstones WHERE agent_id = $1 AND user_id = $2`, agent.ID, userID)
		if err != nil {
			return 0, err
		}
		if len(deleted) == 0 && forgotten == 0 {
			continue
		}
		if err := advance(ctx, tx, agent.ID, agent.Next, []Name{owner}); err != nil {
			return 0, err
		}
		for _, document := range deleted {
			count, freed = count+1, freed+weight(document.Path, document.Size)
		}
	}
	return count, charge(ctx, tx, tenantID, -freed, 0)
}
