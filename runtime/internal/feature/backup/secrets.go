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

// openPrefix starts a secret in an archive, where only the passphrase guards it. Base64 follows.
const openPrefix = "open:"

func openSecrets(box *secret.Box, columns []db.SealedColumn, table string, names []string, row []any) error {
	return convertSecrets(columns, table, names, row, secret.Prefix, func(sealed, place string) (string, error) {
		plain, err := box.Open(sealed, place)
		return openPrefix + base64.StdEncoding.EncodeToString(plain), err
	})
}

func sealSecrets(box *secret.Box, columns []db.SealedColumn, table string, names []string, row []any) error {
	return convertSecrets(columns, table, names, row, openPrefix, func(open, place string) (string, error) {
		plain, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(open, openPrefix))
		return box.Seal(plain, place), err
	})
}

// convertSecrets replaces each of the row's secrets that starts with prefix. One that fails stays as it is.
func convertSecrets(columns []db.SealedColumn, table string, names []string, row []any, prefix string,
	convert func(value, place string) (string, error)) (failures error) {
	text := func(name string) (value string) {
		if i := slices.Index(names, name); i >= 0 {
			value, _ = row[i].(string)
		}
		return value
	}
	for _, column := range columns {
		if column.Table != table || !strings.HasPrefix(text(column.Name), prefix) {
			continue
		}
		var key []string
		for _, name := range column.Key {
			key = append(key, text(name))
		}
		if converted, err := convert(text(column.Name), column.Context(key...)); err != nil {
			failures = errors.Join(failures, err)
		} else {
			row[slices.Index(names, column.Name)] = converted
		}
	}
	return failures
}

// ChangeKey moves a database from the previous key to key, in one transaction, and
// returns how many secrets it sealed anew. It leaves a database of any other key
// alone. Repeating it takes in what a replica has sealed with the previous key since.
func ChangeKey(ctx context.Context, database *db.DB, rules Rules, previous, key string) (count int, err error) {
	from, to := secret.NewBox(previous), secret.NewBox(key)
	err = database.Write(ctx, func(tx *db.Tx) error {
		if ours, err := secret.ReplaceKey(ctx, tx, previous, key); err != nil || !ours {
			return err
		}
		for _, column := range rules.sealed() {
			changed, err := reseal(ctx, tx, column, from, to)
			if err != nil {
				return fmt.Errorf("sealing %s anew: %w", column.Table, err)
			}
			count += changed
		}
		if count == 0 {
			return nil
		}
		return record(ctx, tx, actionReseal, "")
	})
	return count, err
}

func reseal(ctx context.Context, tx *db.Tx, c db.SealedColumn, from, to *secret.Box) (count int, err error) {
	columns, names := []db.SealedColumn{c}, append([]string{c.Name}, c.Key...)
	rows, err := selectAll(ctx, tx, "SELECT "+strings.Join(names, ", ")+" FROM "+c.Table+" WHERE "+c.Name+" <> ''")
	if err != nil {
		return 0, err
	}
	// The old value is part of the match, so that a newer one is never overwritten.
	matches := make([]string, len(names))
	for i, name := range names {
		matches[i] = name + " = $" + strconv.Itoa(i+2)
	}
	update := "UPDATE " + c.Table + " SET " + c.Name + " = $1 WHERE " + strings.Join(matches, " AND ")
	for _, stored := range rows {
		row := slices.Clone(stored)
		if openSecrets(from, columns, c.Table, names, row) != nil {
			continue // it has the new key already, or is damaged
		}
		if err := sealSecrets(to, columns, c.Table, names, row); err != nil {
			return 0, err
		}
		changed, err := tx.Change(ctx, update, append([]any{row[0]}, stored...)...)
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
