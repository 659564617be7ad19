// Package secret seals what is stored of other parties' credentials, and ties a
// database to the key that does so.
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

// KeyCheck names the row of the table instance that ties a database to its key.
const KeyCheck = "encryption_key_check"

// Backup leaves KeyCheck out, since each instance has a key of its own.
var Backup = db.BackupRules{
	Omitted:   db.Rows{"instance": "name = '" + KeyCheck + "'"},
	Automatic: db.Rows{"instance": db.AllRows},
}

var errWrongKey = errors.New("GOCLAW_ENCRYPTION_KEY is not the key that this database was sealed with; to change keys, give that one as GOCLAW_PREVIOUS_ENCRYPTION_KEY")

// CheckKey refuses any key but the one that the database is sealed with. Going
// on with another would leave data sealed under two keys.
func CheckKey(ctx context.Context, database *db.DB, key string) error {
	check := checkOf(key)
	return database.Write(ctx, func(tx *db.Tx) error {
		var stored string
		err := tx.GetContext(ctx, &stored, `
			INSERT INTO instance (name, value) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET value = instance.value RETURNING value`, KeyCheck, check)
		if err == nil && stored != check {
			return errWrongKey
		}
		return err
	})
}

// VerifyKey refuses a database that is sealed with neither key nor previous. It only reads.
func VerifyKey(ctx context.Context, q db.Querier, key, previous string) error {
	var other bool
	err := q.GetContext(ctx, &other, `SELECT EXISTS (SELECT 1 FROM instance WHERE name = $1 AND value NOT IN ($2, $3))`, KeyCheck, checkOf(key), checkOf(previous))
	if other {
		return errWrongKey
	}
	return err
}

// ReplaceKey ties the database to key, and reports false if it was tied to
// neither that nor previous. The caller seals every value anew in the same tx.
func ReplaceKey(ctx context.Context, tx *db.Tx, previous, key string) (bool, error) {
	changed, err := tx.Change(ctx, `UPDATE instance SET value = $2 WHERE name = $1 AND value IN ($2, $3)`, KeyCheck, checkOf(key), checkOf(previous))
	return changed > 0, err
}

// RequireCurrent fails in a runtime that has outlived a change of key. There every
// secret reads as damaged, so an edit would erase it and a backup would lack it.
// Call it after reading the secrets, or in the snapshot that reads them.
func (b *Box) RequireCurrent(ctx context.Context, q db.Querier) error {
	var changed bool
	err := q.GetContext(ctx, &changed, `SELECT EXISTS (SELECT 1 FROM instance WHERE name = $1 AND value <> $2)`, KeyCheck, b.check)
	if changed {
		return fault.New(fault.KindUnavailable, "encryption_key_changed", "the encryption key has changed since this runtime started; restart it with the new one")
	}
	return err
}

func checkOf(key string) string {
	return hex.EncodeToString(must(hkdf.Key(sha256.New, []byte(key), nil, "dewee key check", 16)))
}
