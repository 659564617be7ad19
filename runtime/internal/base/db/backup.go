package db

import "strings"

// BackupRules are what a package tells backups about its tables. Package app lists them.
// A table without rules is backed up whole, and any row in it stops a restore.
type BackupRules struct {
	// Omitted rows belong to one instance. A backup leaves them out, and a restore leaves them alone.
	Omitted Rows
	// Automatic rows come from starting, from the config file or from strangers' requests.
	// An instance that has only these counts as empty, and a restore replaces them.
	Automatic Rows
	// Sealed columns are sealed anew by a restore, and by a change of the encryption key.
	Sealed []SealedColumn
}

// Rows selects rows with an SQL condition for each table.
type Rows map[string]string

// AllRows is the condition that selects a whole table.
const AllRows = "TRUE"

// A SealedColumn holds values of a secret.Box.
type SealedColumn struct {
	Table, Name string
	// Key has the columns that identify a row.
	Key []string
	// Suffix ends the context.
	Suffix string
}

// Context is the context to seal a value with, given its row's values of Key.
func (c SealedColumn) Context(key ...string) string {
	return c.Table + "/" + strings.Join(key, "/") + c.Suffix
}

// Backup has the rules for the tables of this package.
var Backup = BackupRules{Automatic: Rows{"version_stamps": AllRows}}
