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

// Prefix starts every sealed value and identifies its format: a random nonce followed by the
// AES-256-GCM ciphertext, in unpadded base64url.
const Prefix = "sealed:v1:"

// ErrUnreadable means that a value was sealed with another key or aad, or has been altered.
var ErrUnreadable = errors.New("a stored secret cannot be opened: it is damaged, or was sealed with another key or for another row")

// Box seals and opens values under one key. It is safe for concurrent use.
type Box struct {
	aead        cipher.AEAD
	fingerprint string // the value of KeyCheckRow for this key
}

// NewBox returns a Box for an encryption key. The key is not stretched, so it must be hard to guess.
func NewBox(key string) *Box {
	derived := must(hkdf.Key(sha256.New, []byte(key), nil, "dewee box v1", 32))
	return &Box{aead: must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(derived)))), fingerprint: keyFingerprint(key)}
}

// must panics on an error. Its callers can fail only on a wrong key size, and the sizes are fixed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Seal encrypts plain. aad (additional authenticated data) names where the result is stored, as in
// "table/row-id", so that a copy in any other row cannot be opened. Take aad from a db.SealedColumn
// listed in the package's db.BackupRules, so that backups can open the value.
func (b *Box) Seal(plain []byte, aad string) string {
	return Prefix + base64.RawURLEncoding.EncodeToString(b.aead.Seal(nil, nil, plain, []byte(aad)))
}

// Open decrypts a value that was sealed with the same aad, or returns ErrUnreadable.
func (b *Box) Open(sealed, aad string) ([]byte, error) {
	encoded, hasPrefix := strings.CutPrefix(sealed, Prefix)
	encrypted, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if !hasPrefix || err != nil {
		return nil, ErrUnreadable
	}
	plain, err := b.aead.Open(nil, nil, encrypted, []byte(aad))
	if err != nil {
		return nil, ErrUnreadable
	}
	return plain, nil
}
