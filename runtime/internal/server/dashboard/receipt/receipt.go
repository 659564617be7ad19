// Package receipt lets a request take effect once, however often it is sent and
// whichever runtime gets it. The first copy claims a row in the database and
// leaves its answer there. Later copies wait for that answer.
package receipt

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
)

const (
	// answerLifetime is short, because an answer may hold a new key or a session.
	answerLifetime = 15 * time.Minute
	// lifetime is as long as the session of the browser that could send the request again.
	lifetime = 14 * 24 * time.Hour
	// patience is how long after the first copy arrived a later one still waits for it.
	patience     = 30 * time.Second
	pollInterval = 100 * time.Millisecond
)

// Backup leaves receipts out. Their answers are sealed with keys of their own.
var Backup = db.BackupRules{Omitted: db.Rows{"form_receipts": db.AllRows}}

// State is how far a request has come.
type State string

// The states that Claim reports.
const (
	// Claimed means that the caller is the first. It must call Complete, Release or Abandon.
	Claimed State = "claimed"
	// Done means that an earlier copy took effect.
	Done State = "done"
	// Unknown means that an earlier copy was interrupted or is still running.
	Unknown State = "unknown"
)

// Receipt is the record of one request.
type Receipt struct {
	db  *db.DB
	id  string
	box *secret.Box
}

// For returns the receipt of the request with this fingerprint. The fingerprint
// must be hard to guess: it is the key to the answer, and is never stored.
func For(database *db.DB, fingerprint []byte) Receipt {
	id := sha256.Sum256(fingerprint)
	return Receipt{db: database, id: hex.EncodeToString(id[:]), box: secret.NewBox(string(fingerprint))}
}

// Claim reports whether the caller is the first with this request. If an earlier
// copy is done, it also returns that copy's answer, unless the answer has expired.
func (r Receipt) Claim(ctx context.Context) (State, []byte, error) {
	for {
		var row struct {
			State  State   `db:"state"`
			Answer string  `db:"answer"`
			SentAt db.Time `db:"sent_at"`
		}
		err := r.db.GetContext(ctx, &row, `SELECT state, answer, sent_at FROM form_receipts WHERE id = $1`, r.id)
		age := time.Since(row.SentAt.Std())
		switch {
		case errors.Is(err, sql.ErrNoRows):
			if first, err := r.insert(ctx); first || err != nil {
				return Claimed, nil, err
			}
		case err != nil:
			return Unknown, nil, err
		case row.State == Done && (row.Answer == "" || age > answerLifetime):
			return Done, nil, nil
		case row.State == Done:
			answer, err := r.box.Open(row.Answer, r.id)
			return Done, answer, err
		case row.State == Unknown || age > patience:
			return Unknown, nil, nil
		}
		select {
		case <-ctx.Done():
			return Unknown, nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (r Receipt) insert(ctx context.Context) (first bool, err error) {
	err = r.db.Write(ctx, func(tx *db.Tx) error {
		added, err := tx.Change(ctx, `
			INSERT INTO form_receipts (id, state, answer, sent_at) VALUES ($1, $2, '', $3) ON CONFLICT (id) DO NOTHING`, r.id, Claimed, db.Now())
		first = added > 0
		return err
	})
	return first, err
}

// Complete records that the request took effect, with the answer for its later copies.
func (r Receipt) Complete(ctx context.Context, answer []byte) error {
	return exec(ctx, r.db, `UPDATE form_receipts SET state = $2, answer = $3 WHERE id = $1`, r.id, Done, r.box.Seal(answer, r.id))
}

// Release forgets a request that had no effect, so that a later copy is tried afresh.
func (r Receipt) Release(ctx context.Context) error {
	return exec(ctx, r.db, `DELETE FROM form_receipts WHERE id = $1`, r.id)
}

// Abandon records that the request failed in a way that may have left it applied.
func (r Receipt) Abandon(ctx context.Context) error {
	return exec(ctx, r.db, `UPDATE form_receipts SET state = $2 WHERE id = $1`, r.id, Unknown)
}

// Prune erases the answers and the receipts that have expired by now.
func Prune(ctx context.Context, database *db.DB, now time.Time) error {
	return errors.Join(
		exec(ctx, database, `DELETE FROM form_receipts WHERE sent_at < $1`, db.At(now.Add(-lifetime))),
		exec(ctx, database, `UPDATE form_receipts SET answer = '' WHERE sent_at < $1 AND answer <> ''`, db.At(now.Add(-answerLifetime))),
	)
}

func exec(ctx context.Context, database *db.DB, statement string, args ...any) error {
	return database.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}
