package db

import "strings"

// BackupRules tell backups how to treat a package's tables. app/backup.go lists every package's rules. A table
// without rules is backed up whole. A restore needs an empty instance, so any row in such a table blocks it.
type BackupRules struct {
	// Omitted rows belong to one instance. A backup leaves them out, and a restore leaves them alone.
	Omitted Rows
	// Automatic rows are created without a user's action, such as at startup, from the config file or by
	// anonymous requests. They are backed up. An instance with no other rows counts as empty, and a restore
	// replaces them.
	Automatic Rows
	// Sealed columns hold encrypted values. A restore and a change of the encryption key both re-encrypt them.
	Sealed []SealedColumn
}

// Rows selects rows with an SQL condition for each table.
type Rows map[string]string

// AllRows is the condition that selects a whole table.
const AllRows = "TRUE"

// A SealedColumn is a column whose values are encrypted with secret.Box.Seal.
type SealedColumn struct {
	Table, Name string
	// Key has the columns that identify a row.
	Key []string
	// Suffix is appended to the string that Context returns.
	Suffix string
}

// Context returns the aad to pass to secret.Box.Seal and Open for a row. key holds the row's values of Key.
func (c SealedColumn) Context(key ...string) string {
	return c.Table + "/" + strings.Join(key, "/") + c.Suffix
}

// Backup has the rules for the tables of this package.
var Backup = BackupRules{Automatic: Rows{"version_stamps": AllRows}}
