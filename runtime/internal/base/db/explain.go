package db

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"
	"modernc.org/sqlite"
	sqlitecode "modernc.org/sqlite/lib"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// The codes of the faults that Explain gives for a database that cannot serve a request now.
const (
	CodeUnreachable     = "database_unreachable"
	CodeConnectionLimit = "database_connection_limit"
	CodeFull            = "database_full"
	CodeReadOnly        = "database_read_only"
	CodeDiskError       = "database_disk_error"
	CodeWrongFormat     = "database_wrong_format"
)

// outages has what a caller is told of each, and what the operator can do about it.
var outages = map[string]struct{ message, advice string }{
	CodeUnreachable: {
		"the database is not reachable; try again shortly",
		"Check that the database is up, that the runtime reaches it, and that GOCLAW_POSTGRES_DSN is right. If it has a pooler, check that the pool is large enough.",
	},
	CodeConnectionLimit: {
		"the database allows no more connections; try again shortly",
		"Raise its limit on connections, or close those of other programs. Each runtime needs three.",
	},
	CodeFull: {
		"the database's disk is full, so nothing can be stored",
		"Free some space, or enlarge the disk. The runtime recovers without a restart.",
	},
	CodeReadOnly: {
		"the database is read-only, so nothing can be stored",
		"Check that GOCLAW_POSTGRES_DSN names the primary and a role that may write, and that the disk has room and is writable.",
	},
	CodeDiskError: {
		"the database's disk is failing or over its quota, so nothing can be stored",
		"Check the disk, its quota and the system's log.",
	},
	CodeWrongFormat: {
		"the database's tables are not in this release's format, as after a restore from before an upgrade",
		"Once any restore has ended, restart the runtime, which upgrades an older format. Or run the release that the database was made by.",
	},
}

// Advice tells the operator what to do about a failure of the database that has this code.
func Advice(code string) string {
	return cmp.Or(outages[code].advice, "The runtime's log has the cause.")
}

// Explain returns what a caller may be told about err. expected is false if
// the explanation hides the real error, which then belongs in the log.
func Explain(err error) (told *fault.Error, expected bool) {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known, true
	}
	if code := outageCode(err); code != "" {
		told = &fault.Error{Kind: fault.KindUnavailable, Code: code, Message: outages[code].message, RetryAfter: time.Second}
		if errors.Is(err, errPoolerTimeout) {
			told.Message = "the database's pooler has no free connection, or the database is not reachable; try again shortly"
		}
		return told, false
	}
	return fault.New(fault.KindInternal, "internal_error", "the server failed; its log has the cause"), false
}

// IsUnavailable reports whether err, explained or not, means that the database is
// down, silent, overloaded, full, read-only or in another format, so that the same request may succeed later.
func IsUnavailable(err error) bool {
	if told, ok := errors.AsType[*fault.Error](err); ok {
		return outages[told.Code].message != ""
	}
	return outageCode(err) != ""
}

// An outageError marks an error whose type does not show that it comes from the
// database, such as a network error. It is made where that error happens.
type outageError struct {
	code string
	err  error
}

func (e outageError) Error() string { return e.err.Error() }
func (e outageError) Unwrap() error { return e.err }

// orUnreachable marks a failure to talk to the database, unless it has a more exact cause.
func orUnreachable(err error) error {
	if err == nil || outageCode(err) != "" {
		return err
	}
	return outageError{CodeUnreachable, err}
}

// outageCode returns "" for an error that is no fault of the database's state.
func outageCode(err error) string {
	if err == nil {
		return ""
	}
	if marked, ok := errors.AsType[outageError](err); ok {
		return marked.code
	}
	if failure, ok := errors.AsType[*pq.Error](err); ok {
		return postgresOutage(failure)
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteOutages[failure.Code()&0xff] // without the extended code
	}
	if errors.Is(err, driver.ErrBadConn) {
		return CodeUnreachable
	}
	return ""
}

var sqliteOutages = map[int]string{
	sqlitecode.SQLITE_BUSY:     CodeUnreachable,
	sqlitecode.SQLITE_FULL:     CodeFull,
	sqlitecode.SQLITE_READONLY: CodeReadOnly,
	sqlitecode.SQLITE_IOERR:    CodeDiskError,
	sqlitecode.SQLITE_CANTOPEN: CodeDiskError,
}

// The classes of PostgreSQL's error codes.
const (
	classConnection = "08"
	classStatement  = "42"
	classResources  = "53"
	classShutdown   = "57"
	classInternal   = "XX"
)

func postgresOutage(failure *pq.Error) string {
	switch failure.Code.Name() {
	case "disk_full":
		return CodeFull
	case "read_only_sql_transaction":
		return CodeReadOnly
	case "io_error":
		return CodeDiskError
	case "undefined_table", "undefined_column":
		return CodeWrongFormat
	}
	if slices.Contains([]string{classConnection, classResources, classShutdown}, string(failure.Code.Class())) {
		return CodeUnreachable
	}
	return ""
}

// markConnectError classifies a failure to open a connection.
func markConnectError(err error) error {
	if failure, ok := errors.AsType[*pq.Error](err); ok {
		// Poolers have no code for being full. PgBouncer's message names max_client_conn,
		// and each of Supavisor's has some spelling of "max clients".
		class := failure.Code.Class()
		fullPooler := (class == classConnection || class == classInternal) && strings.Contains(strings.ToLower(failure.Message), "max")
		if fullPooler || failure.Code.Name() == "too_many_connections" {
			return outageError{CodeConnectionLimit, err}
		}
	}
	return orUnreachable(err)
}

// markLookupError takes any failure of a lookup for an outage, unless the server refused the statement itself.
func markLookupError(err error) error {
	if failure, ok := errors.AsType[*pq.Error](err); ok && failure.Code.Class() == classStatement {
		return err
	}
	return orUnreachable(fmt.Errorf("the database did not answer: %w", err))
}

// markCopyError classifies the end of its input, which the driver passes on as it is during COPY.
func markCopyError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return orUnreachable(err)
	}
	return err
}

// markWriteError classifies the errors that mean "read-only" only in a write:
// a standby's refusal to begin one, and a role that may no longer write.
func markWriteError(err error) error {
	failure, ok := errors.AsType[*pq.Error](err)
	standby := ok && failure.Code.Name() == "feature_not_supported" && failure.Routine == "call_bool_check_hook" // the check of READ WRITE
	if standby || isDenied(err) {
		return outageError{CodeReadOnly, err}
	}
	return err
}

func isDenied(err error) bool {
	failure, ok := errors.AsType[*pq.Error](err)
	return ok && failure.Code.Name() == "insufficient_privilege"
}
