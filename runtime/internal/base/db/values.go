package db

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Time is a timestamp as both databases store it: Unix milliseconds in a BIGINT. Zero means never.
// In JSON it is RFC 3339.
type Time int64

// Now returns the current time.
func Now() Time { return At(time.Now()) }

// At converts a time.Time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Add returns the moment d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Std converts to a time.Time in UTC.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)).UTC() }

// MarshalText implements encoding.TextMarshaler.
func (t Time) MarshalText() ([]byte, error) { return t.Std().MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalText(text)
	*t = At(parsed)
	return err
}

// NewID returns an id that sorts by creation time (a version 7 UUID).
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// FirstIDAt returns a string that sorts after every id created before t, and before every later id.
func FirstIDAt(t time.Time) string {
	return fmt.Sprintf("%08x-%04x", t.UnixMilli()>>16, t.UnixMilli()&0xffff)
}

// In returns the condition "IN ($2, $3, …)" for ids, and the statement's arguments: first as $1,
// followed by the ids.
func In(first any, ids []string) (condition string, arguments []any) {
	arguments = []any{first}
	placeholders := make([]string, len(ids))
	for i, id := range ids {
		arguments, placeholders[i] = append(arguments, id), fmt.Sprint("$", i+2)
	}
	return "IN (" + strings.Join(placeholders, ", ") + ")", arguments
}

// OrNotFound turns sql.ErrNoRows into a NotFound fault.
func OrNotFound(err error, format string, args ...any) error {
	if errors.Is(err, sql.ErrNoRows) {
		return fault.NotFound(format, args...)
	}
	return err
}
