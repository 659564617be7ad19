package memory

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Backup does not count the records of syncs as data.
var Backup = db.BackupRules{Automatic: db.Rows{"memory_syncs": db.AllRows, "memory_source_commits": db.AllRows}}

// Holding is a member's personal memory, in every agent, for the removal of a
// member to count or delete.
func Holding() tenant.Holding {
	return tenant.Holding{Name: "memory_documents", Personal: true, Count: countPersonal, End: deletePersonal}
}

// requireMember keeps a personal write that was admitted before its author's removal
// from committing after it. The caller holds the agent's lock, as deletePersonal does.
func requireMember(ctx context.Context, tx *db.Tx, p access.Principal) error {
	if p.Operator {
		return nil
	}
	_, err := tenant.FindMember(ctx, tx, p, p.UserID)
	return err
}

// personalDocuments selects a user's documents in one agent, for after FROM. An empty
// user id selects none, though it is what the shared documents have.
func personalDocuments(agentID, userID string) (rows string, args []any) {
	first := Name{UserID: userID}.key(agentID)
	return `memory_documents WHERE key > $1 AND key < $2 AND $3`, []any{first, beyond(first), userID != ""}
}

func countPersonal(ctx context.Context, tx *db.Tx, tenantID, userID string) (total int64, err error) {
	var agentIDs []string
	if err := tx.SelectContext(ctx, &agentIDs, `SELECT id FROM agents WHERE tenant_id = $1`, tenantID); err != nil {
		return 0, err
	}
	for _, agentID := range agentIDs {
		rows, args := personalDocuments(agentID, userID)
		count, err := db.Count(ctx, tx, rows, args...)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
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
		rows, args := personalDocuments(agent.ID, userID)
		if err := tx.SelectContext(ctx, &deleted, `DELETE FROM `+rows+` RETURNING path, size`, args...); err != nil {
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
		if err := advance(ctx, tx, agent.ID, agent.Next, []Name{{UserID: userID}}); err != nil {
			return 0, err
		}
		for _, document := range deleted {
			count, freed = count+1, freed+weight(document.Path, document.Size)
		}
	}
	return count, charge(ctx, tx, tenantID, -freed, 0)
}
