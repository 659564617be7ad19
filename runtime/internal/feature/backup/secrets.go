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

// A sealedColumn holds values of a secret.Box. Each was sealed for the table's
// name, the values of key, and suffix, with "/" before each of the values.
type sealedColumn struct {
	table, name string
	key         []string
	suffix      string
}

// sealedColumns is all that depends on the encryption key, but for secret.KeyCheck.
var sealedColumns = []sealedColumn{
	{table: "mcp_servers", name: "sealed_place", key: []string{"id"}},
	{table: "mcp_credentials", name: "sealed", key: []string{"server_id", "kind", "subject"}},
	{table: "mcp_oauth_settings", name: "sealed", key: []string{"server_id"}, suffix: "/"},
	{table: "mcp_oauth_tokens", name: "sealed", key: []string{"server_id", "owner"}},
	{table: "mcp_oauth_flows", name: "sealed", key: []string{"server_id", "owner"}},
	{table: "providers", name: "api_key", key: []string{"id"}},
}

// openPrefix starts a secret in an archive, where only the passphrase guards it. Base64 follows.
const openPrefix = "open:"

func openSecrets(box *secret.Box, table string, names []string, row []any) error {
	return convertSecrets(table, names, row, secret.Prefix, func(sealed, place string) (string, error) {
		plain, err := box.Open(sealed, place)
		return openPrefix + base64.StdEncoding.EncodeToString(plain), err
	})
}

func sealSecrets(box *secret.Box, table string, names []string, row []any) error {
	return convertSecrets(table, names, row, openPrefix, func(open, place string) (string, error) {
		plain, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(open, openPrefix))
		return box.Seal(plain, place), err
	})
}

// convertSecrets replaces each of the row's secrets that starts with prefix. One that fails stays as it is.
func convertSecrets(table string, names []string, row []any, prefix string, convert func(value, place string) (string, error)) (failures error) {
	text := func(name string) (value string) {
		if i := slices.Index(names, name); i >= 0 {
			value, _ = row[i].(string)
		}
		return value
	}
	for _, column := range sealedColumns {
		if column.table != table || !strings.HasPrefix(text(column.name), prefix) {
			continue
		}
		place := []string{table}
		for _, name := range column.key {
			place = append(place, text(name))
		}
		if converted, err := convert(text(column.name), strings.Join(place, "/")+column.suffix); err != nil {
			failures = errors.Join(failures, err)
		} else {
			row[slices.Index(names, column.name)] = converted
		}
	}
	return failures
}

// ChangeKey moves a database from the previous key to key, in one transaction, and
// returns how many secrets it sealed anew. It leaves a database of any other key
// alone. Repeating it takes in what a replica has sealed with the previous key since.
func ChangeKey(ctx context.Context, database *db.DB, previous, key string) (count int, err error) {
	from, to := secret.NewBox(previous), secret.NewBox(key)
	err = database.Write(ctx, func(tx *db.Tx) error {
		if ours, err := secret.ReplaceKey(ctx, tx, previous, key); err != nil || !ours {
			return err
		}
		for _, column := range sealedColumns {
			changed, err := column.reseal(ctx, tx, from, to)
			if err != nil {
				return fmt.Errorf("sealing %s anew: %w", column.table, err)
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

func (c sealedColumn) reseal(ctx context.Context, tx *db.Tx, from, to *secret.Box) (count int, err error) {
	names := append([]string{c.name}, c.key...)
	rows, err := selectAll(ctx, tx, "SELECT "+strings.Join(names, ", ")+" FROM "+c.table+" WHERE "+c.name+" <> ''")
	if err != nil {
		return 0, err
	}
	// The old value is part of the match, so that a newer one is never overwritten.
	matches := make([]string, len(names))
	for i, name := range names {
		matches[i] = name + " = $" + strconv.Itoa(i+2)
	}
	update := "UPDATE " + c.table + " SET " + c.name + " = $1 WHERE " + strings.Join(matches, " AND ")
	for _, stored := range rows {
		row := slices.Clone(stored)
		if openSecrets(from, c.table, names, row) != nil {
			continue // it has the new key already, or is damaged
		}
		if err := sealSecrets(to, c.table, names, row); err != nil {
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
