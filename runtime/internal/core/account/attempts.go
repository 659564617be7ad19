package account

import (
	"context"
	"math"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
)

// How many attempts may fail in attemptWindow. One address cannot use up a
// password's allowance, so it cannot lock that person out.
const (
	attemptWindow         = 15 * time.Minute
	perPasswordAndAddress = 10
	perAddress            = 100
	perPassword           = 100
)

// An attempt is a try from an address at the passwords of some logins. It is counted
// in the database, so that replicas share the count, and before the password is
// checked, so that guesses sent at once are all counted.
type attempt struct {
	address string
	logins  []login
}

// newAttempt is a try at a name's logins. A name with none is counted as if it had
// one, so that the limit does not tell which names exist.
func newAttempt(address, name string, logins ...login) attempt {
	if len(logins) == 0 {
		logins = []login{{Name: name}}
	}
	return attempt{address: limit.Network(address), logins: logins}
}

// An allowance is how many attempts may fail for one row of login_attempts.
type allowance struct {
	subject string
	most    int
}

func newAllowance(address string, at login, most int) allowance {
	return allowance{access.Secret(address + " " + at.Name + " " + at.PasswordHash).Digest().String(), most}
}

func (a attempt) ofAddress() allowance { return newAllowance(a.address, login{}, perAddress) }

// ofPassword gives the allowances of a login's present password. A new password therefore
// starts with none used, and resetting one login of a name buys no guesses at another.
func (a attempt) ofPassword(at login) []allowance {
	return []allowance{newAllowance(a.address, at, perPasswordAndAddress), newAllowance("*", at, perPassword)}
}

// count counts the attempt, and returns the logins whose passwords may still be tried.
// If there are none it refuses the attempt, which is then not counted.
func (a attempt) count(ctx context.Context, database *db.DB, now time.Time) (open []login, err error) {
	err = database.Write(ctx, func(tx *db.Tx) error {
		if err := use(ctx, tx, now, a.ofAddress()); err != nil {
			return err
		}
		var refusal error
		for _, at := range a.logins {
			switch err := use(ctx, tx, now, a.ofPassword(at)...); {
			case err == nil:
				open = append(open, at)
			case fault.Is(err, fault.KindRateLimited):
				refusal = err
			default:
				return err
			}
		}
		if len(open) == 0 {
			return refusal
		}
		return nil
	})
	return open, err
}

// use takes one attempt from each allowance in turn, and stops at the first that is used up.
func use(ctx context.Context, tx *db.Tx, now time.Time, allowances ...allowance) error {
	for _, allowed := range allowances {
		var attempts int
		var until db.Time
		err := tx.QueryRowxContext(ctx, `
			INSERT INTO login_attempts (subject, attempts, expires_at) VALUES ($1, 1, $2)
			ON CONFLICT (subject) DO UPDATE SET
				attempts = CASE WHEN login_attempts.expires_at > $3 THEN login_attempts.attempts + 1 ELSE 1 END,
				expires_at = CASE WHEN login_attempts.expires_at > $3 THEN login_attempts.expires_at ELSE excluded.expires_at END
			RETURNING attempts, expires_at`, allowed.subject, db.At(now.Add(attemptWindow)), db.At(now)).Scan(&attempts, &until)
		if err != nil {
			return err
		}
		if attempts > allowed.most {
			return tooManyAttempts(until.Std().Sub(now))
		}
	}
	return nil
}

func tooManyAttempts(wait time.Duration) error {
	return fault.New(fault.KindRateLimited, "too_many_attempts", "too many attempts have failed; try again in %.0f min", math.Ceil(wait.Minutes()))
}

// forgive takes back the count of an attempt that succeeded.
func (a attempt) forgive(ctx context.Context, tx *db.Tx) error {
	counted := []allowance{a.ofAddress()}
	for _, at := range a.logins {
		counted = append(counted, a.ofPassword(at)...)
	}
	for _, allowed := range counted {
		if _, err := tx.ExecContext(ctx, `UPDATE login_attempts SET attempts = attempts - 1 WHERE subject = $1 AND attempts > 0`, allowed.subject); err != nil {
			return err
		}
	}
	return nil
}
