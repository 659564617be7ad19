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

	// maxConcurrentHashes limits the memory and CPU that sign-ins can take away from MCP calls.
	maxConcurrentHashes = 2
	maxHashWait         = 10 * time.Second
)

// argon2Params follows the OWASP recommendation for argon2id: 19 MiB and two passes.
var argon2Params = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// hasher hashes and compares passwords, at most maxConcurrentHashes at a time.
type hasher struct{ slots chan struct{} }

func newHasher() hasher { return hasher{slots: make(chan struct{}, maxConcurrentHashes)} }

func (h hasher) withSlot(ctx context.Context, work func() error) error {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(maxHashWait):
		return fault.New(fault.KindUnavailable, "busy", "too many people are signing in at once; try again shortly")
	}
}

// hash normalizes the password to NFC first, because keyboards encode accented letters differently.
func (h hasher) hash(ctx context.Context, password string) (hash string, err error) {
	err = h.withSlot(ctx, func() error {
		hash, err = argon2id.CreateHash(norm.NFC.String(password), argon2Params)
		return err
	})
	return hash, err
}

func (h hasher) matches(ctx context.Context, password, hash string) (match bool, err error) {
	err = h.withSlot(ctx, func() error {
		match, err = argon2id.ComparePasswordAndHash(norm.NFC.String(password), hash)
		return err
	})
	return match, err
}

func (h hasher) validateAndHash(ctx context.Context, name, password string) (string, error) {
	switch length := utf8.RuneCountInString(norm.NFC.String(password)); {
	case length < minPasswordLength || length > maxPasswordLength:
		return "", fault.Invalid("a password has %d to %d characters", minPasswordLength, maxPasswordLength)
	case strings.EqualFold(strings.TrimSpace(password), name):
		return "", fault.Invalid("the password must differ from your name")
	}
	return h.hash(ctx, password)
}
