// Package secret encrypts (seals) stored credentials for other services, and binds a database to
// the one encryption key that they are sealed with.
package secret

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// KeyCheckRow names the row of the instance table that holds the encryption key's fingerprint.
const KeyCheckRow = "encryption_key_check"

// Backup omits KeyCheckRow, because each instance has its own key.
var Backup = db.BackupRules{
	Omitted:   db.Rows{"instance": "name = '" + KeyCheckRow + "'"},
	Automatic: db.Rows{"instance": db.AllRows},
}

var errWrongKey = errors.New("GOCLAW_ENCRYPTION_KEY is not the key that this database was sealed with; to change keys, give that one as GOCLAW_PREVIOUS_ENCRYPTION_KEY")

// BindKey stores the key's fingerprint in a new database, and fails if the database already has a
// different one. Continuing with another key would leave data sealed under two keys.
func BindKey(ctx context.Context, database *db.DB, key string) error {
	fingerprint := keyFingerprint(key)
	return database.Write(ctx, func(tx *db.Tx) error {
		var stored string
		err := tx.GetContext(ctx, &stored, `
			INSERT INTO instance (name, value) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET value = instance.value RETURNING value`, KeyCheckRow, fingerprint)
		if err == nil && stored != fingerprint {
			return errWrongKey
		}
		return err
	})
}

// VerifyKey fails if the database is bound to a key other than key or previous. It writes nothing.
func VerifyKey(ctx context.Context, q db.Querier, key, previous string) error {
	var mismatch bool
	err := q.GetContext(ctx, &mismatch, `SELECT EXISTS (SELECT 1 FROM instance WHERE name = $1 AND value NOT IN ($2, $3))`, KeyCheckRow, keyFingerprint(key), keyFingerprint(previous))
	if mismatch {
		return errWrongKey
	}
	return err
}

// ReplaceKey binds the database to key. It returns false if the database was bound to neither key
// nor previous. The caller must seal every value again in the same tx.
func ReplaceKey(ctx context.Context, tx *db.Tx, previous, key string) (bool, error) {
	changed, err := tx.ExecCount(ctx, `UPDATE instance SET value = $2 WHERE name = $1 AND value IN ($2, $3)`, KeyCheckRow, keyFingerprint(key), keyFingerprint(previous))
	return changed > 0, err
}

// RequireCurrentKey fails if the database's key has changed since this process started. Every secret
// would then look damaged, so an edit would erase it and a backup would omit it. Call this after
// reading the secrets, or in the same snapshot.
func (b *Box) RequireCurrentKey(ctx context.Context, q db.Querier) error {
	var changed bool
	err := q.GetContext(ctx, &changed, `SELECT EXISTS (SELECT 1 FROM instance WHERE name = $1 AND value <> $2)`, KeyCheckRow, b.fingerprint)
	if changed {
		return fault.New(fault.KindUnavailable, "encryption_key_changed", "the encryption key has changed since this runtime started; restart it with the new one")
	}
	return err
}

func keyFingerprint(key string) string {
	return hex.EncodeToString(must(hkdf.Key(sha256.New, []byte(key), nil, "dewee key check", 16)))
}
