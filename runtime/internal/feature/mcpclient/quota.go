package mcpclient

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// The storage limits for all of a workspace's servers together, because a snapshot loads them all at
// once. Only writes that add data are checked, so a workspace that is over a limit can still shrink.
const (
	maxWorkspacePinnedBytes = 32 << 20
	maxWorkspaceGrantBytes  = 4 << 20
)

const whereServerVisible = ` WHERE server_id IN (SELECT id FROM mcp_servers ` + whereVisible + `)`

func checkWorkspacePins(ctx context.Context, tx *writeTx, tenantID string) error {
	var size int64
	err := tx.GetContext(ctx, &size, `SELECT COALESCE(SUM(OCTET_LENGTH(pinned) + OCTET_LENGTH(pending)), 0) FROM mcp_tools`+whereServerVisible, tenantID)
	if err == nil && size > maxWorkspacePinnedBytes {
		return fault.New(fault.KindConflict, connection.CodeError, "the tools of this workspace's servers would take more than %d MiB; remove a server first",
			maxWorkspacePinnedBytes>>20)
	}
	return err
}

func checkWorkspaceGrants(ctx context.Context, tx *writeTx, tenantID string) error {
	var size int64
	err := tx.GetContext(ctx, &size, `SELECT COALESCE(SUM(OCTET_LENGTH(tool_allow) + OCTET_LENGTH(tool_deny)), 0) FROM mcp_grants`+whereServerVisible, tenantID)
	if err == nil && size > maxWorkspaceGrantBytes {
		return fault.Conflict("the names in this workspace's grants would take more than %d MiB; use patterns, or revoke some", maxWorkspaceGrantBytes>>20)
	}
	return err
}
