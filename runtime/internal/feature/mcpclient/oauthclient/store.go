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

// Backup names the sealed columns, and allows for challenges from the config file's servers.
var Backup = db.BackupRules{
	Sealed:    []db.SealedColumn{settingsColumn, tokenColumn, flowColumn},
	Automatic: db.Rows{challengesTable: db.AllRows},
}

// record is what a sealed column holds.
type record interface{ settings | token | flow }

func seal[R record](box *secret.Box, value *R, column db.SealedColumn, key ...string) (string, error) {
	plain, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return box.Seal(plain, column.Context(key...)), err
}

func open[R record](box *secret.Box, sealed string, column db.SealedColumn, key ...string) (*R, error) {
	plain, err := box.Open(sealed, column.Context(key...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", column.Context(key...), err)
	}
	value := new(R)
	return value, json.Unmarshal(plain, value)
}

// change runs a transaction with the server's row locked, which puts the changes
// to its OAuth state in one order. Each of them seals something, so the encryption key must be the current one.
func (s *Service) change(ctx context.Context, server Server, body func(*db.Tx) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := lock(ctx, tx, server); err != nil {
			return err
		}
		if err := s.options.Box.RequireCurrent(ctx, tx); err != nil {
			return err
		}
		return body(tx)
	})
}

// changeToken is change for giving or taking away a token.
func (s *Service) changeToken(ctx context.Context, server Server, body func(*db.Tx) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.options.Changed(ctx, tx, server.TenantID, server.ID); err != nil {
			return err
		}
		if err := lock(ctx, tx, server); err != nil {
			return err
		}
		return body(tx)
	})
}

func lock(ctx context.Context, tx *db.Tx, server Server) error {
	found, err := tx.Change(ctx, `UPDATE mcp_servers SET tenant_id = tenant_id WHERE id = $1 AND tenant_id = $2`, server.ID, server.TenantID)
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
