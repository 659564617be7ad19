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
	// scrypt uses 128 MiB at workFactor. OpenStream accepts up to maxWorkFactor, which the age command uses.
	workFactor, maxWorkFactor = 17, 18
)

// ErrPassphrase means that a stream was sealed with another passphrase.
var ErrPassphrase = errors.New("the passphrase is wrong")

// scryptSem allows one key derivation at a time, because each uses so much memory.
var scryptSem = semaphore.NewWeighted(1)

// releaseScrypt frees scrypt's memory at once. The garbage collector would let the heap double first.
func releaseScrypt() {
	debug.FreeOSMemory()
	scryptSem.Release(1)
}

// CheckPassphrase rejects a passphrase that is too short.
func CheckPassphrase(passphrase string) error {
	if utf8.RuneCountInString(passphrase) < minPassphraseLength {
		return fault.Invalid("the passphrase must have at least %d characters", minPassphraseLength)
	}
	return nil
}

// SealStream returns a writer that encrypts to sealed in the age format. Close it to complete the file.
func SealStream(ctx context.Context, sealed io.Writer, passphrase string) (io.WriteCloser, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(workFactor)
	if err := scryptSem.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer releaseScrypt()
	return age.Encrypt(sealed, recipient)
}

// OpenStream returns a reader that decrypts an age file. A truncated file gives an error, never io.EOF.
func OpenStream(ctx context.Context, sealed io.Reader, passphrase string) (io.Reader, error) {
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil { // the passphrase is empty
		return nil, ErrPassphrase
	}
	identity.SetMaxWorkFactor(maxWorkFactor)
	if err := scryptSem.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer releaseScrypt()
	plain, err := age.Decrypt(sealed, identity)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrPassphrase
	}
	return plain, err
}
