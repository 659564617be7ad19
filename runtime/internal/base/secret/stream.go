package secret

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"unicode/utf8"

	"filippo.io/age"
	"golang.org/x/sync/semaphore"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	minPassphraseLength = 12
	// scrypt takes 128 MiB at workFactor. The age command uses one more, and the file chooses.
	workFactor, maxWorkFactor = 17, 18
)

// ErrPassphrase means that a stream was sealed with another passphrase.
var ErrPassphrase = errors.New("the passphrase is wrong")

// deriving lets one key be derived at a time, for the memory that it takes.
var deriving = semaphore.NewWeighted(1)

// derived gives scrypt's memory back. The collector would let the heap grow to twice that.
func derived() {
	debug.FreeOSMemory()
	deriving.Release(1)
}

// CheckPassphrase refuses one that is too short to seal with.
func CheckPassphrase(passphrase string) error {
	if utf8.RuneCountInString(passphrase) < minPassphraseLength {
		return fault.Invalid("the passphrase must have at least %d characters", minPassphraseLength)
	}
	return nil
}

// SealStream writes an age file, which is whole only once the writer is closed.
func SealStream(ctx context.Context, sealed io.Writer, passphrase string) (io.WriteCloser, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(workFactor)
	if err := deriving.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer derived()
	return age.Encrypt(sealed, recipient)
}

// OpenStream reads an age file. The reader gives io.EOF only at the end of one that is whole.
func OpenStream(ctx context.Context, sealed io.Reader, passphrase string) (io.Reader, error) {
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil { // it is empty
		return nil, ErrPassphrase
	}
	identity.SetMaxWorkFactor(maxWorkFactor)
	if err := deriving.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer derived()
	plain, err := age.Decrypt(sealed, identity)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrPassphrase
	}
	return plain, err
}
