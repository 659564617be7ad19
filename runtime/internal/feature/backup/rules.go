package backup

import (
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// Rules are what all the packages have declared about their tables.
type Rules []db.BackupRules

// backedUp selects the rows of a table that a backup holds, as what follows FROM.
func (r Rules) backedUp(table string) string {
	rows := table + " WHERE TRUE"
	for _, rules := range r {
		rows += except(rules.Omitted[table])
	}
	return rows
}

// data is backedUp without the rows that an empty instance may have.
func (r Rules) data(table string) string {
	rows := r.backedUp(table)
	for _, rules := range r {
		rows += except(rules.Automatic[table])
	}
	return rows
}

func except(condition string) string {
	if condition == "" {
		return ""
	}
	return " AND NOT (" + condition + ")"
}

// sealed returns all that depends on the encryption key, but for secret.KeyCheck.
func (r Rules) sealed() (columns []db.SealedColumn) {
	for _, rules := range r {
		columns = append(columns, rules.Sealed...)
	}
	return columns
}
