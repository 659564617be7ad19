package account

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alexedwards/argon2id"
	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	minPasswordLength = 12
	maxPasswordLength = 256

	// hashesAtOnce bounds the memory and the cores that sign-ins can take from MCP calls.
	hashesAtOnce = 2
	longestWait  = 10 * time.Second
)

// cost is OWASP's for argon2id: 19 MiB and two passes.
var cost = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// hasher hashes a few passwords at a time.
type hasher struct{ slots chan struct{} }

func newHasher() hasher { return hasher{slots: make(chan struct{}, hashesAtOnce)} }

func (h hasher) inTurn(ctx context.Context, work func() error) error {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(longestWait):
		return fault.New(fault.KindUnavailable, "busy", "too many people are signing in at once; try again shortly")
	}
}

// hash normalizes the password first, since keyboards differ in how they send an accent.
func (h hasher) hash(ctx context.Context, password string) (hash string, err error) {
	err = h.inTurn(ctx, func() error {
		hash, err = argon2id.CreateHash(norm.NFC.String(password), cost)
		return err
	})
	return hash, err
}

func (h hasher) matches(ctx context.Context, password, hash string) (match bool, err error) {
	err = h.inTurn(ctx, func() error {
		match, err = argon2id.ComparePasswordAndHash(norm.NFC.String(password), hash)
		return err
	})
	return match, err
}

// hashNew checks and hashes a password that someone has chosen.
func (h hasher) hashNew(ctx context.Context, name, password string) (string, error) {
	switch length := utf8.RuneCountInString(norm.NFC.String(password)); {
	case length < minPasswordLength || length > maxPasswordLength:
		return "", fault.Invalid("a password has %d to %d characters", minPasswordLength, maxPasswordLength)
	case strings.EqualFold(strings.TrimSpace(password), name):
		return "", fault.Invalid("the password must differ from your name")
	}
	return h.hash(ctx, password)
}
