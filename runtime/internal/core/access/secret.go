package access

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"strings"
)

const (
	secretMark   = "goclaw_"
	secretBytes  = 16
	tagLength    = 8
	prefixLength = len(secretMark) + tagLength

	tokenMark         = secretMark + "at_"
	tokenPrefixLength = len(tokenMark) + tagLength
)

// Secret is a credential as presented.
type Secret string

// Digest identifies a secret without holding it. Secrets are random, so a fast
// hash is enough.
type Digest [sha256.Size]byte

// NewSecret makes an API key.
func NewSecret() Secret { return Mint(secretMark) }

// Mint makes a secret: the mark, which tells its kind, and 32 random hex digits.
func Mint(mark string) Secret {
	var random [secretBytes]byte
	rand.Read(random[:])
	return Secret(mark + hex.EncodeToString(random[:]))
}

// NewTokenPrefix makes the mark that all the access tokens of one OAuth grant share.
func NewTokenPrefix() string { return Mint(tokenMark).Prefix() }

// isTokenPrefix reports whether a prefix names an OAuth grant rather than a key.
func isTokenPrefix(prefix string) bool { return strings.HasPrefix(prefix, tokenMark) }

// Bearer returns the request's bearer token, or nothing.
func Bearer(r *http.Request) Secret {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return Secret(strings.TrimSpace(token))
}

// Digest hashes the secret.
func (s Secret) Digest() Digest { return sha256.Sum256([]byte(s)) }

// Is reports, in constant time, whether the secret is the token. An unset token matches nothing.
func (s Secret) Is(token Secret) bool {
	if token == "" {
		return false
	}
	// Comparing digests hides the token's length too.
	got, want := s.Digest(), token.Digest()
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// Prefix is the start of a key, by which people tell their keys apart.
func (s Secret) Prefix() string {
	if isTokenPrefix(string(s)) {
		return strings.Clone(string(s[:tokenPrefixLength]))
	}
	return strings.Clone(string(s[:prefixLength]))
}

// IsUnexpandedVariable reports whether a client sent the name of an environment
// variable in place of its value.
func (s Secret) IsUnexpandedVariable() bool {
	return strings.HasPrefix(string(s), "$") || strings.Contains(string(s), "DEWEE_MCP_TOKEN")
}

// LooksLikeKey reports whether the secret has the form of an API key.
func (s Secret) LooksLikeKey() bool {
	return len(s) == len(secretMark)+2*secretBytes && strings.HasPrefix(string(s), secretMark)
}

func (s Secret) looksLikeToken() bool {
	return len(s) == tokenPrefixLength+2*secretBytes && isTokenPrefix(string(s))
}

// String is the digest as it is stored.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }
