package db

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

const (
	lookupPoolSize = 3 // one for each Lookup
	// A caller waits for at most two reads: the one in flight, and its own.
	lookupTimeout = 2 * time.Second
)

// Wanted is what a Lookup is asked for: a name, and an agent selector.
type Wanted [2]string

// storable is false for text that no row holds, and that would fail the read for everyone in it.
func (w Wanted) storable() bool {
	return utf8.ValidString(w[0]) && utf8.ValidString(w[1]) && !strings.Contains(w[0], "\x00") && !strings.Contains(w[1], "\x00")
}

// Lookup is a read that concurrent callers share. Each answer comes from a
// query that started after it was asked for, so it is never stale; but callers
// that arrive while one query is in flight all share the next.
type Lookup[Row any] struct {
	db      *DB
	send    func(ctx context.Context, args ...any) (*sql.Rows, error)
	fields  func(*Row) []any
	timeout time.Duration

	reading sync.Mutex // held while a query is in flight

	mu   sync.Mutex
	next *lookupBatch[Row] // the query that has not started yet
}

type lookupBatch[Row any] struct {
	wanted   []Wanted
	position map[Wanted]int
	done     chan struct{}
	answers  []lookupAnswer[Row]
	err      error
}

// A lookupAnswer has an error of its own, so that a row which cannot be read fails only those who asked for it.
type lookupAnswer[Row any] struct {
	row *Row
	err error
}

// NewLookup prepares a query that joins on the table wanted(n, name, agent)
// and selects wanted.n, then the columns that fields points at.
func NewLookup[Row any](ctx context.Context, d *DB, query string, fields func(*Row) []any) (*Lookup[Row], error) {
	l := &Lookup[Row]{db: d, fields: fields, timeout: lookupTimeout}
	// A prepared statement stays in one session, and a pooler may give the next read another.
	// The limit tells the planner how few rows to expect; it would assume 100, and scan whole tables.
	if d.pooled {
		l.timeout = connectionWait // it may have to wait in the pooler's queue
		query = "WITH wanted AS (" + d.dialect.pairs + " LIMIT jsonb_array_length($1::jsonb)) " + query
		l.send = func(ctx context.Context, args ...any) (*sql.Rows, error) {
			return d.lookups.QueryContext(ctx, query, args...)
		}
		return l, nil
	}
	query = "WITH wanted AS (" + d.dialect.pairs + ") " + query
	return l, d.withConnection(ctx, func() error {
		statement, err := d.lookups.PrepareContext(ctx, query) //nolint:sqlclosecheck // it lasts as long as the database
		l.send = statement.QueryContext
		return err
	})
}

// Get returns the row, which callers share and must not change, or nil if there
// is none. It takes no context: no caller may cancel a read that others await.
func (l *Lookup[Row]) Get(wanted Wanted) (*Row, error) {
	if !wanted.storable() {
		return nil, nil
	}
	l.mu.Lock()
	batch, first := l.next, l.next == nil
	if first {
		batch = &lookupBatch[Row]{position: map[Wanted]int{}, done: make(chan struct{})}
		l.next = batch
	}
	position, asked := batch.position[wanted]
	if !asked {
		position = len(batch.wanted)
		batch.position[wanted] = position
		batch.wanted = append(batch.wanted, wanted)
	}
	l.mu.Unlock()

	if first {
		l.run(batch)
	}
	<-batch.done
	if batch.err != nil {
		return nil, markLookupError(batch.err)
	}
	return batch.answers[position].row, batch.answers[position].err
}

func (l *Lookup[Row]) run(batch *lookupBatch[Row]) {
	defer close(batch.done)
	l.reading.Lock()
	defer l.reading.Unlock()

	runtime.Gosched() // requests that are ready to run join this query; an idle server loses nothing
	l.mu.Lock()
	l.next = nil
	l.mu.Unlock()
	batch.err = l.db.withConnection(context.Background(), func() (err error) {
		batch.answers, err = l.query(batch.wanted)
		return err
	})
	if l.db.pooled && errors.Is(batch.err, context.DeadlineExceeded) {
		batch.err = errPoolerTimeout
	}
}

func (l *Lookup[Row]) query(wanted []Wanted) ([]lookupAnswer[Row], error) {
	pairs, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	rows, err := l.send(ctx, string(pairs))
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	answers := make([]lookupAnswer[Row], len(wanted))
	var position int
	targets := []any{&position}
	for rows.Next() {
		row := new(Row)
		targets = append(targets[:1], l.fields(row)...)
		position = -1
		switch err := rows.Scan(targets...); {
		case err == nil:
			answers[position].row = row
		case position >= 0: // Scan fills its targets in order
			answers[position].err = err
		default:
			return nil, err
		}
	}
	return answers, rows.Err()
}
