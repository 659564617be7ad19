package backup

import (
	"cmp"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// Rules are what all the packages have declared about their tables.
type Rules []db.BackupRules

// selections returns two selections of a table's rows, each as what follows FROM:
// those that a backup holds, and those of them that an empty instance does not have.
func (r Rules) selections(table string) (backedUp, data string) {
	omitted, automatic := []string{"FALSE"}, []string{"FALSE"}
	for _, rules := range r {
		omitted = append(omitted, cmp.Or(rules.Omitted[table], "FALSE"))
		automatic = append(automatic, cmp.Or(rules.Automatic[table], "FALSE"))
	}
	backedUp = table + " WHERE NOT (" + strings.Join(omitted, " OR ") + ")"
	return backedUp, backedUp + " AND NOT (" + strings.Join(automatic, " OR ") + ")"
}

// sealed returns all that depends on the encryption key, but for secret.KeyCheck.
func (r Rules) sealed() (columns []db.SealedColumn) {
	for _, rules := range r {
		columns = append(columns, rules.Sealed...)
	}
	return columns
}
