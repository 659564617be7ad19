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
	// lookupTimeout limits one query. A caller waits for at most two: the one in flight, and its own.
	lookupTimeout = 2 * time.Second
)

// LookupKey is what a Lookup searches for. The first string names the row, such as a tenant's id or an API
// key's digest. The second is an agent's key or id, if the query needs one. The query sees them as name and agent.
type LookupKey [2]string

// storable reports whether the database can hold the key's text. Other text would fail the whole batch.
func (w LookupKey) storable() bool {
	return utf8.ValidString(w[0]) && utf8.ValidString(w[1]) && !strings.Contains(w[0], "\x00") && !strings.Contains(w[1], "\x00")
}

// Lookup batches concurrent reads into one query. Callers that arrive while a query is in flight
// all share the next one. So each result comes from a query that started after Get was called, and
// is never stale.
type Lookup[Row any] struct {
	db      *DB
	send    func(ctx context.Context, args ...any) (*sql.Rows, error)
	fields  func(*Row) []any
	timeout time.Duration

	queryMu sync.Mutex // held while a query is in flight

	mu   sync.Mutex
	next *lookupBatch[Row] // the batch that is still collecting keys
}

type lookupBatch[Row any] struct {
	wanted   []LookupKey
	position map[LookupKey]int
	done     chan struct{}
	results  []lookupResult[Row]
	err      error
}

// A lookupResult has its own error, so that a row that cannot be scanned fails only its own callers.
type lookupResult[Row any] struct {
	row *Row
	err error
}

// NewLookup prepares a query. The query must join on the table wanted(n, name, agent), and select
// wanted.n followed by the columns whose destinations fields returns.
func NewLookup[Row any](ctx context.Context, d *DB, query string, fields func(*Row) []any) (*Lookup[Row], error) {
	l := &Lookup[Row]{db: d, fields: fields, timeout: lookupTimeout}
	// Behind a pooler the statement is not prepared, because the next query may get another session.
	// The LIMIT tells the planner how few rows to expect; it would assume 100, and scan whole tables.
	if d.pooled {
		l.timeout = connectionWait // the query may wait in the pooler's queue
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

// Get returns the row, or nil if there is none. Callers share the row and must not modify it. Get
// takes no context, because one caller must not cancel a query that others wait for.
func (l *Lookup[Row]) Get(wanted LookupKey) (*Row, error) {
	if !wanted.storable() {
		return nil, nil
	}
	l.mu.Lock()
	batch, first := l.next, l.next == nil
	if first {
		batch = &lookupBatch[Row]{position: map[LookupKey]int{}, done: make(chan struct{})}
		l.next = batch
	}
	position, ok := batch.position[wanted]
	if !ok {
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
	return batch.results[position].row, batch.results[position].err
}

func (l *Lookup[Row]) run(batch *lookupBatch[Row]) {
	defer close(batch.done)
	l.queryMu.Lock()
	defer l.queryMu.Unlock()

	runtime.Gosched() // let runnable requests join this batch; it costs an idle server nothing
	l.mu.Lock()
	l.next = nil
	l.mu.Unlock()
	batch.err = l.db.withConnection(context.Background(), func() (err error) {
		batch.results, err = l.query(batch.wanted)
		return err
	})
	if l.db.pooled && errors.Is(batch.err, context.DeadlineExceeded) {
		batch.err = errPoolerTimeout
	}
}

func (l *Lookup[Row]) query(wanted []LookupKey) ([]lookupResult[Row], error) {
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

	results := make([]lookupResult[Row], len(wanted))
	var position int
	targets := []any{&position}
	for rows.Next() {
		row := new(Row)
		targets = append(targets[:1], l.fields(row)...)
		position = -1
		switch err := rows.Scan(targets...); {
		case err == nil:
			results[position].row = row
		case position >= 0: // Scan fills its targets in order, so the row's key is known
			results[position].err = err
		default:
			return nil, err
		}
	}
	return results, rows.Err()
}
