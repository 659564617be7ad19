package backup

import (
	"cmp"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// Rules are the backup rules of all packages.
type Rules []db.BackupRules

// fromClauses returns two FROM clauses for a table, without the keyword. backedUp selects the rows
// that go in a backup. data selects those among them that are not automatic, and so block a restore.
func (r Rules) fromClauses(table string) (backedUp, data string) {
	omitted, automatic := []string{"FALSE"}, []string{"FALSE"}
	for _, rules := range r {
		omitted = append(omitted, cmp.Or(rules.Omitted[table], "FALSE"))
		automatic = append(automatic, cmp.Or(rules.Automatic[table], "FALSE"))
	}
	backedUp = table + " WHERE NOT (" + strings.Join(omitted, " OR ") + ")"
	return backedUp, backedUp + " AND NOT (" + strings.Join(automatic, " OR ") + ")"
}

// sealedColumns returns every column that depends on the encryption key, apart from secret.KeyCheckRow.
func (r Rules) sealedColumns() (columns []db.SealedColumn) {
	for _, rules := range r {
		columns = append(columns, rules.Sealed...)
	}
	return columns
}
