package oauthclient

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
)

const (
	settingsTable   = "mcp_oauth_settings"
	tokensTable     = "mcp_oauth_tokens"
	flowsTable      = "mcp_oauth_flows"
	challengesTable = "mcp_oauth_challenges"
)

var (
	settingsColumn = db.SealedColumn{Table: settingsTable, Name: "sealed", Key: []string{"server_id"}, Suffix: "/"}
	tokenColumn    = db.SealedColumn{Table: tokensTable, Name: "sealed", Key: []string{"server_id", "owner"}}
	flowColumn     = db.SealedColumn{Table: flowsTable, Name: "sealed", Key: []string{"server_id", "owner"}}
)

// Backup lists the sealed columns. Stored challenges do not block a restore, because the config file's
// servers can cause them on an instance that nobody has used yet.
var Backup = db.BackupRules{
	Sealed:    []db.SealedColumn{settingsColumn, tokenColumn, flowColumn},
	Automatic: db.Rows{challengesTable: db.AllRows},
}

type sealedValue interface{ settings | token | flow }

func seal[R sealedValue](box *secret.Box, value *R, column db.SealedColumn, key ...string) (string, error) {
	plain, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return box.Seal(plain, column.Context(key...)), err
}

func unseal[R sealedValue](box *secret.Box, sealed string, column db.SealedColumn, key ...string) (*R, error) {
	plain, err := box.Open(sealed, column.Context(key...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", column.Context(key...), err)
	}
	value := new(R)
	return value, json.Unmarshal(plain, value)
}

// writeLocked runs fn in a transaction that locks the server's row, which serializes changes to its
// OAuth state. It fails if the encryption key has been replaced, because fn may seal a value.
func (s *Service) writeLocked(ctx context.Context, server Server, fn func(*db.Tx) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := lockServer(ctx, tx, server); err != nil {
			return err
		}
		if err := s.options.Box.RequireCurrentKey(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// writeToken runs fn in a transaction that calls Options.OnTokenChange and locks the server's row.
func (s *Service) writeToken(ctx context.Context, server Server, fn func(*db.Tx) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.options.OnTokenChange(ctx, tx, server.TenantID, server.ID); err != nil {
			return err
		}
		if err := lockServer(ctx, tx, server); err != nil {
			return err
		}
		return fn(tx)
	})
}

func lockServer(ctx context.Context, tx *db.Tx, server Server) error {
	found, err := tx.ExecCount(ctx, `UPDATE mcp_servers SET tenant_id = tenant_id WHERE id = $1 AND tenant_id = $2`, server.ID, server.TenantID)
	if err == nil && found == 0 {
		return fault.NotFound("the server %s has been removed", server.Name)
	}
	return err
}

func deleteFrom(ctx context.Context, tx *db.Tx, tables []string, where string, args ...any) error {
	for _, table := range tables {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE `+where, args...); err != nil {
			return err
		}
	}
	return nil
}
