package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

// Prefix starts every sealed value, and names the form of the rest: AES-256-GCM
// with a random nonce in front, in unpadded base64url.
const Prefix = "sealed:v1:"

// ErrUnreadable means that a value was not sealed by this key for this context,
// or has been changed since.
var ErrUnreadable = errors.New("a stored secret cannot be opened: it is damaged, or was sealed with another key or for another row")

// Box seals and opens values under one key. It is safe for concurrent use.
type Box struct {
	aead  cipher.AEAD
	check string // what KeyCheck holds for this key
}

// NewBox returns the box of an encryption key, which must be hard to guess.
func NewBox(key string) *Box {
	derived := must(hkdf.Key(sha256.New, []byte(key), nil, "dewee box v1", 32))
	return &Box{aead: must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(derived)))), check: checkOf(key)}
}

// must is for constructors that fail only on a wrong size, and the sizes are fixed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Seal encrypts plain. context says where the result is kept, as in
// "table/row-id", so that it is useless if copied anywhere else. Take it from a
// db.SealedColumn that is in the package's db.BackupRules, so that backups can open it.
func (b *Box) Seal(plain []byte, context string) string {
	return Prefix + base64.RawURLEncoding.EncodeToString(b.aead.Seal(nil, nil, plain, []byte(context)))
}

// Open returns what was sealed for the same context, or ErrUnreadable.
func (b *Box) Open(sealed, context string) ([]byte, error) {
	encoded, known := strings.CutPrefix(sealed, Prefix)
	encrypted, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !known || err != nil {
		return nil, ErrUnreadable
	}
	plain, err := b.aead.Open(nil, nil, encrypted, []byte(context))
	if err != nil {
		return nil, ErrUnreadable
	}
	return plain, nil
}
