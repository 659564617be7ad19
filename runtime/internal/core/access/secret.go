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
	keyMarker    = "goclaw_"
	secretBytes  = 16
	tagLength    = 8
	prefixLength = len(keyMarker) + tagLength

	tokenMarker       = keyMarker + "at_"
	tokenPrefixLength = len(tokenMarker) + tagLength
)

// Secret is a credential as the client presents it.
type Secret string

// Digest is the hash of a secret. Secrets are random, so a fast hash is enough.
type Digest [sha256.Size]byte

// NewSecret generates an API key.
func NewSecret() Secret { return Mint(keyMarker) }

// Mint generates a secret: the marker, which shows its kind, followed by 32 random hex digits.
func Mint(marker string) Secret {
	var random [secretBytes]byte
	rand.Read(random[:])
	return Secret(marker + hex.EncodeToString(random[:]))
}

// NewTokenPrefix generates the prefix shared by all the access tokens of one OAuth grant.
func NewTokenPrefix() string { return Mint(tokenMarker).Prefix() }

// isTokenPrefix reports whether a prefix names an OAuth grant rather than a key.
func isTokenPrefix(prefix string) bool { return strings.HasPrefix(prefix, tokenMarker) }

// Bearer returns the request's bearer token, or "".
func Bearer(r *http.Request) Secret {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return Secret(strings.TrimSpace(token))
}

// Digest hashes the secret.
func (s Secret) Digest() Digest { return sha256.Sum256([]byte(s)) }

// Is reports, in constant time, whether the secret equals token. An empty token matches nothing.
func (s Secret) Is(token Secret) bool {
	if token == "" {
		return false
	}
	// Comparing digests also hides the token's length.
	got, want := s.Digest(), token.Digest()
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// Prefix returns the start of a key or access token, which is shown so that users can tell them apart.
func (s Secret) Prefix() string {
	if isTokenPrefix(string(s)) {
		return strings.Clone(string(s[:tokenPrefixLength]))
	}
	return strings.Clone(string(s[:prefixLength]))
}

// IsUnexpandedVariable reports whether a client sent the name of an environment
// variable in place of its value.
func (s Secret) IsUnexpandedVariable() bool {
	return strings.HasPrefix(string(s), "$") || strings.Contains(string(s), "DEWEE_MCP_TOKEN") || strings.Contains(string(s), "DEWEE_WORKSPACE_TOKEN")
}

// LooksLikeKey reports whether the secret has the form of an API key.
func (s Secret) LooksLikeKey() bool {
	return len(s) == len(keyMarker)+2*secretBytes && strings.HasPrefix(string(s), keyMarker)
}

func (s Secret) looksLikeToken() bool {
	return len(s) == tokenPrefixLength+2*secretBytes && isTokenPrefix(string(s))
}

// String returns the digest in hex, as it is stored.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }
