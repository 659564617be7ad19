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

// The limits on failed attempts in one attemptWindow. A single IP address is stopped long before it
// reaches maxPerPassword, so it cannot lock the password's owner out.
const (
	attemptWindow            = 15 * time.Minute
	maxPerPasswordAndAddress = 10
	maxPerAddress            = 100
	maxPerPassword           = 100
)

// An attempt is one password guess, from one IP address, against some logins. It is counted in the
// database, so that replicas share the count. It is counted before the password is checked, so that
// concurrent guesses cannot exceed the limit.
type attempt struct {
	address string
	logins  []login
}

// newAttempt returns an attempt against logins, which all have the given name. If there are none, it
// uses a placeholder login, so that the rate limit does not reveal which names exist.
func newAttempt(address, name string, logins ...login) attempt {
	if len(logins) == 0 {
		logins = []login{{Name: name}}
	}
	return attempt{address: limit.AddressKey(address), logins: logins}
}

// An attemptLimit names a row of login_attempts, and the number of failures that it allows.
type attemptLimit struct {
	subject     string
	maxFailures int
}

func newAttemptLimit(address string, target login, maxFailures int) attemptLimit {
	return attemptLimit{access.Secret(address + " " + target.Name + " " + target.PasswordHash).Digest().String(), maxFailures}
}

func (a attempt) addressLimit() attemptLimit {
	return newAttemptLimit(a.address, login{}, maxPerAddress)
}

// passwordLimits returns the limits for a login. They are keyed by its password hash, so a new password
// starts at zero, and resetting one login gives no extra guesses at another with the same name.
func (a attempt) passwordLimits(target login) []attemptLimit {
	return []attemptLimit{newAttemptLimit(a.address, target, maxPerPasswordAndAddress), newAttemptLimit("*", target, maxPerPassword)}
}

// record counts the attempt, and returns the logins that are still within their limits. If there
// are none, it returns an error and rolls the count back.
func (a attempt) record(ctx context.Context, database *db.DB, now time.Time) (allowed []login, err error) {
	err = database.Write(ctx, func(tx *db.Tx) error {
		if err := countAgainst(ctx, tx, now, a.addressLimit()); err != nil {
			return err
		}
		var limitErr error
		for _, target := range a.logins {
			switch err := countAgainst(ctx, tx, now, a.passwordLimits(target)...); {
			case err == nil:
				allowed = append(allowed, target)
			case fault.Is(err, fault.KindRateLimited):
				limitErr = err
			default:
				return err
			}
		}
		if len(allowed) == 0 {
			return limitErr
		}
		return nil
	})
	return allowed, err
}

// countAgainst adds one attempt to each limit in order, and fails at the first that is exceeded.
func countAgainst(ctx context.Context, tx *db.Tx, now time.Time, limits ...attemptLimit) error {
	for _, lim := range limits {
		var attempts int
		var expiresAt db.Time
		err := tx.QueryRowxContext(ctx, `
			INSERT INTO login_attempts (subject, attempts, expires_at) VALUES ($1, 1, $2)
			ON CONFLICT (subject) DO UPDATE SET
				attempts = CASE WHEN login_attempts.expires_at > $3 THEN login_attempts.attempts + 1 ELSE 1 END,
				expires_at = CASE WHEN login_attempts.expires_at > $3 THEN login_attempts.expires_at ELSE excluded.expires_at END
			RETURNING attempts, expires_at`, lim.subject, db.At(now.Add(attemptWindow)), db.At(now)).Scan(&attempts, &expiresAt)
		if err != nil {
			return err
		}
		if attempts > lim.maxFailures {
			return tooManyAttempts(expiresAt.Std().Sub(now))
		}
	}
	return nil
}

func tooManyAttempts(wait time.Duration) error {
	return fault.New(fault.KindRateLimited, "too_many_attempts", "too many attempts have failed; try again in %.0f min", math.Ceil(wait.Minutes()))
}

// refund subtracts a successful attempt from the counts, so that only failures are limited.
func (a attempt) refund(ctx context.Context, tx *db.Tx) error {
	limits := []attemptLimit{a.addressLimit()}
	for _, target := range a.logins {
		limits = append(limits, a.passwordLimits(target)...)
	}
	for _, lim := range limits {
		if _, err := tx.ExecContext(ctx, `UPDATE login_attempts SET attempts = attempts - 1 WHERE subject = $1 AND attempts > 0`, lim.subject); err != nil {
			return err
		}
	}
	return nil
}
