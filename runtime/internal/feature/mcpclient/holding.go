package mcpclient

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Holdings are a member's grants and credentials, which end with the member.
func Holdings() []tenant.Holding {
	return []tenant.Holding{
		{Name: "mcp_grants", End: ending("mcp_grants")},
		{Name: "mcp_credentials", Private: true, End: ending("mcp_credentials")},
	}
}

func ending(table string) func(context.Context, *db.Tx, string, string) (int64, error) {
	return func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
		var serverIDs []string
		err := tx.SelectContext(ctx, &serverIDs, `
			DELETE FROM `+table+` WHERE kind = $2 AND subject = $3 AND server_id IN (SELECT id FROM mcp_servers WHERE tenant_id = $1)
			RETURNING server_id`, tenantID, KindUser, userID)
		if err != nil || len(serverIDs) == 0 {
			return 0, err
		}
		for _, serverID := range serverIDs {
			if err := touch(ctx, tx, serverID); err != nil {
				return 0, err
			}
		}
		return int64(len(serverIDs)), advance(ctx, tx, tenantID)
	}
}
