package authserver

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const (
	// MaxMetadataBytes is the size limit of a registration request or a client ID metadata document.
	MaxMetadataBytes = 32 << 10
	documentTimeout  = 5 * time.Second

	// Anyone can register a client, so registrations without a grant are limited in number and age.
	// At the limit the oldest is deleted, so a flood cannot block registration. A client with a
	// grant is always kept.
	maxUnusedClients = 1000
	unusedLifetime   = 24 * time.Hour
	whereUnused      = `tenant_id = '' AND NOT EXISTS (
		SELECT 1 FROM api_keys k WHERE k.client_id <> '' AND k.client_id = oauth_clients.id)`
)

// The client authentication methods of the token endpoint.
const (
	AuthNone  = "none"
	AuthBasic = "client_secret_basic"
	AuthPost  = "client_secret_post"
)

// Metadata is the part of a client's metadata (RFC 7591) that this server uses.
type Metadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	GrantTypes   []string `json:"grant_types"`
}

// ParseMetadata parses a registration request or a client ID metadata document.
func ParseMetadata(data []byte) (Metadata, error) {
	var metadata Metadata
	decoded, err := text.Decode("the client's metadata", data)
	if err == nil {
		err = text.UnmarshalJSON([]byte(decoded), &metadata)
	}
	switch {
	case err != nil:
		return metadata, oauthError(CodeInvalidMetadata, "the client's metadata cannot be read: %v", err)
	case len(metadata.GrantTypes) > 0 && !slices.Contains(metadata.GrantTypes, "authorization_code"):
		return metadata, oauthError(CodeInvalidMetadata, "grant_types must include authorization_code; a program with no user needs an API key")
	}
	return metadata, nil
}

// Register does dynamic client registration (RFC 7591). A client gets a secret only if it asks for one.
func (s *Service) Register(ctx context.Context, metadata Metadata) (issued IssuedClient, err error) {
	if err := checkRedirects(metadata.RedirectURIs); err != nil {
		return issued, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.ExecContext(ctx, `
			DELETE FROM oauth_clients WHERE `+whereUnused+` AND id <= (
				SELECT id FROM oauth_clients WHERE `+whereUnused+` ORDER BY id DESC LIMIT 1 OFFSET $1)`, maxUnusedClients-1); err != nil {
			return err
		}
		issued, err = insertClient(ctx, tx, "", NewClient{
			Name: metadata.Name, RedirectURIs: metadata.RedirectURIs,
			Confidential: metadata.AuthMethod == AuthBasic || metadata.AuthMethod == AuthPost,
		})
		return err
	})
	return issued, err
}

// IsMetadataURL reports whether a client id is the URL of a client ID metadata document.
// ValidateRequest fetches that URL.
func IsMetadataURL(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

// fetchClient fetches and validates a client ID metadata document. The document is not cached: only
// the consent page needs it, and a redirect URI that the client removes should stop working at once.
func (s *Service) fetchClient(ctx context.Context, id string) (Client, error) {
	u, err := url.Parse(id)
	if err != nil || !IsURIText(id) || u.User != nil || u.Path == "/" || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return Client{}, oauthError(CodeInvalidClient, "a client id that is a URL needs a path, and no dot segment, fragment or user name")
	}
	data, err := s.fetch(ctx, u)
	if err != nil {
		return Client{}, oauthError(CodeInvalidClient, "the app's description at %s cannot be fetched: %s", id, fetchErrorText(err))
	}
	metadata, err := ParseMetadata(data)
	switch {
	case err != nil:
		return Client{}, err
	case metadata.ID != id:
		return Client{}, oauthError(CodeInvalidClient, "the app's description at %s has another client_id", id)
	case metadata.Name == "" || len(metadata.RedirectURIs) == 0:
		return Client{}, oauthError(CodeInvalidClient, "the app's description at %s needs client_name and redirect_uris", id)
	case metadata.AuthMethod != "" && metadata.AuthMethod != AuthNone && !slices.Contains(metadata.AuthMethods, AuthNone):
		return Client{}, oauthError(CodeInvalidClient, "the app at %s must offer the token endpoint authentication method none", id)
	}
	return Client{ID: id, Name: displayName(metadata.Name), RedirectURIs: metadata.RedirectURIs}, nil
}

func (s *Service) fetch(ctx context.Context, u *url.URL) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := s.httpClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch {
	// httpClient follows redirects. Accepting the result would let anyone impersonate a site with an open
	// redirector.
	case resp.Request.URL.String() != u.String():
		return nil, fault.Invalid("it redirects")
	case resp.StatusCode != http.StatusOK:
		return nil, fault.Invalid("it answers %d", resp.StatusCode)
	}
	return io.ReadAll(resp.Body)
}

func fetchErrorText(err error) string {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Message
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return "it is larger than 32 KiB"
	}
	return "its server cannot be reached over HTTPS from this instance; if that stays so, ask an admin to register the app"
}
