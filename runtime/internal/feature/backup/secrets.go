package backup

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
)

// plaintextPrefix marks a decrypted, base64-encoded secret in an archive. Only the passphrase protects it.
const plaintextPrefix = "open:"

func openSecrets(box *secret.Box, columns []db.SealedColumn, table string, names []string, row []any) error {
	return convertSecrets(columns, table, names, row, secret.Prefix, func(sealed, aad string) (string, error) {
		plain, err := box.Open(sealed, aad)
		return plaintextPrefix + base64.StdEncoding.EncodeToString(plain), err
	})
}

func sealSecrets(box *secret.Box, columns []db.SealedColumn, table string, names []string, row []any) error {
	return convertSecrets(columns, table, names, row, plaintextPrefix, func(encoded, aad string) (string, error) {
		plain, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(encoded, plaintextPrefix))
		return box.Seal(plain, aad), err
	})
}

// convertSecrets applies convert to each sealed column of row whose value starts with prefix. names are
// the row's column names. A value that fails to convert is left unchanged, and the errors are joined.
func convertSecrets(columns []db.SealedColumn, table string, names []string, row []any, prefix string,
	convert func(value, aad string) (string, error)) (errs error) {
	valueOf := func(name string) (value string) {
		if i := slices.Index(names, name); i >= 0 {
			value, _ = row[i].(string)
		}
		return value
	}
	for _, column := range columns {
		if column.Table != table || !strings.HasPrefix(valueOf(column.Name), prefix) {
			continue
		}
		var key []string
		for _, name := range column.Key {
			key = append(key, valueOf(name))
		}
		if converted, err := convert(valueOf(column.Name), column.Context(key...)); err != nil {
			errs = errors.Join(errs, err)
		} else {
			row[slices.Index(names, column.Name)] = converted
		}
	}
	return errs
}

// ChangeKey re-encrypts a database's secrets from oldKey to newKey in one transaction, and
// returns how many it changed. It does nothing if the database uses neither key. Running it again
// picks up secrets that a replica has sealed with oldKey in the meantime.
func ChangeKey(ctx context.Context, database *db.DB, rules Rules, oldKey, newKey string) (count int, err error) {
	from, to := secret.NewBox(oldKey), secret.NewBox(newKey)
	err = database.Write(ctx, func(tx *db.Tx) error {
		if replaced, err := secret.ReplaceKey(ctx, tx, oldKey, newKey); err != nil || !replaced {
			return err
		}
		for _, column := range rules.sealedColumns() {
			changed, err := reseal(ctx, tx, column, from, to)
			if err != nil {
				return fmt.Errorf("sealing %s anew: %w", column.Table, err)
			}
			count += changed
		}
		if count == 0 {
			return nil
		}
		return recordAudit(ctx, tx, actionChangeKey, "")
	})
	return count, err
}

func reseal(ctx context.Context, tx *db.Tx, c db.SealedColumn, from, to *secret.Box) (count int, err error) {
	columns, names := []db.SealedColumn{c}, append([]string{c.Name}, c.Key...)
	rows, err := selectAll(ctx, tx, "SELECT "+strings.Join(names, ", ")+" FROM "+c.Table+" WHERE "+c.Name+" <> ''")
	if err != nil {
		return 0, err
	}
	// Match on the old value too, so that a concurrent write is never overwritten.
	conditions := make([]string, len(names))
	for i, name := range names {
		conditions[i] = name + " = $" + strconv.Itoa(i+2)
	}
	update := "UPDATE " + c.Table + " SET " + c.Name + " = $1 WHERE " + strings.Join(conditions, " AND ")
	for _, stored := range rows {
		row := slices.Clone(stored)
		if openSecrets(from, columns, c.Table, names, row) != nil {
			continue // already sealed with the new key, or damaged
		}
		if err := sealSecrets(to, columns, c.Table, names, row); err != nil {
			return 0, err
		}
		changed, err := tx.ExecCount(ctx, update, append([]any{row[0]}, stored...)...)
		if err != nil {
			return 0, err
		}
		count += int(changed)
	}
	return count, nil
}

func selectAll(ctx context.Context, q db.Querier, query string) (all [][]any, err error) {
	rows, err := q.QueryxContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := rows.SliceScan()
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
