package mcpclient

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Holdings describes a member's grants and credentials, so that they are deleted with the member.
func Holdings() []tenant.Holding {
	const ofUser = ` WHERE kind = '` + KindUser + `' AND subject = $2
		AND server_id IN (SELECT id FROM mcp_servers WHERE tenant_id = $1)`
	const grants, credentials = `mcp_grants` + ofUser, `mcp_credentials` + ofUser
	return []tenant.Holding{
		{Name: "mcp_grants", Count: tenant.CountRows(grants), End: deleteRows(grants)},
		{Name: "mcp_credentials", Private: true, Count: tenant.CountRows(credentials), End: deleteRows(credentials)},
	}
}

func deleteRows(tableAndWhere string) tenant.HoldingFunc {
	return func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
		var serverIDs []string
		err := tx.SelectContext(ctx, &serverIDs, `DELETE FROM `+tableAndWhere+` RETURNING server_id`, tenantID, userID)
		if err != nil || len(serverIDs) == 0 {
			return 0, err
		}
		for _, serverID := range serverIDs {
			if err := bumpServerVersion(ctx, tx, serverID); err != nil {
				return 0, err
			}
		}
		return int64(len(serverIDs)), advance(ctx, tx, tenantID)
	}
}
