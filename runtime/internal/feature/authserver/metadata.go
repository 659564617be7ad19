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
	// MaxMetadataBytes bounds what a client says of itself.
	MaxMetadataBytes = 32 << 10
	documentTimeout  = 5 * time.Second

	// Anyone can register, so the registrations that nobody has consented to are
	// bounded in number and in age. The oldest makes room, so a flood never closes
	// registration, and one that has a grant is never touched.
	maxUnusedClients = 1000
	unusedLifetime   = 24 * time.Hour
	unusedClient     = `tenant_id = '' AND NOT EXISTS (
		SELECT 1 FROM api_keys k WHERE k.client_id <> '' AND k.client_id = oauth_clients.id)`
)

// The ways in which a client can authenticate.
const (
	AuthNone  = "none"
	AuthBasic = "client_secret_basic"
	AuthPost  = "client_secret_post"
)

// Metadata is what a client says of itself (RFC 7591), as far as it matters here.
type Metadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	GrantTypes   []string `json:"grant_types"`
}

// ParseMetadata reads a registration or a client ID metadata document.
func ParseMetadata(data []byte) (Metadata, error) {
	var metadata Metadata
	decoded, err := text.Decode("the client's metadata", data)
	if err == nil {
		err = text.UnmarshalJSON([]byte(decoded), &metadata)
	}
	switch {
	case err != nil:
		return metadata, refuse(CodeInvalidMetadata, "the client's metadata cannot be read: %v", err)
	case len(metadata.GrantTypes) > 0 && !slices.Contains(metadata.GrantTypes, "authorization_code"):
		return metadata, refuse(CodeInvalidMetadata, "grant_types must include authorization_code; a program with no user needs an API key")
	}
	return metadata, nil
}

// Register adds a client at its own request. It gets a secret only if it asks for one.
func (s *Service) Register(ctx context.Context, metadata Metadata) (issued IssuedClient, err error) {
	if err := checkRedirects(metadata.RedirectURIs); err != nil {
		return issued, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.ExecContext(ctx, `
			DELETE FROM oauth_clients WHERE `+unusedClient+` AND id <= (
				SELECT id FROM oauth_clients WHERE `+unusedClient+` ORDER BY id DESC LIMIT 1 OFFSET $1)`, maxUnusedClients-1); err != nil {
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

// IsDocument reports whether a client id is the URL of a metadata document, which
// reading a request from that client will fetch.
func IsDocument(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

// readDocument fetches a client's description. It is not kept: only the consent
// page needs it, and so a withdrawn redirect URI stops working at once.
func (s *Service) readDocument(ctx context.Context, id string) (Client, error) {
	u, err := url.Parse(id)
	if err != nil || !IsURIText(id) || u.User != nil || u.Path == "/" || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return Client{}, refuse(CodeInvalidClient, "a client id that is a URL needs a path, and no dot segment, fragment or user name")
	}
	data, err := s.fetch(ctx, u)
	if err != nil {
		return Client{}, refuse(CodeInvalidClient, "the app's description at %s cannot be fetched: %s", id, whyNotFetched(err))
	}
	metadata, err := ParseMetadata(data)
	switch {
	case err != nil:
		return Client{}, err
	case metadata.ID != id:
		return Client{}, refuse(CodeInvalidClient, "the app's description at %s has another client_id", id)
	case metadata.Name == "" || len(metadata.RedirectURIs) == 0:
		return Client{}, refuse(CodeInvalidClient, "the app's description at %s needs client_name and redirect_uris", id)
	case metadata.AuthMethod != "" && metadata.AuthMethod != AuthNone && !slices.Contains(metadata.AuthMethods, AuthNone):
		return Client{}, refuse(CodeInvalidClient, "the app at %s must offer the token endpoint authentication method none", id)
	}
	return Client{ID: id, Name: displayName(metadata.Name), RedirectURIs: metadata.RedirectURIs}, nil
}

func (s *Service) fetch(ctx context.Context, u *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := s.documents.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	// Otherwise an open redirect would let anyone speak in a site's name.
	case response.Request.URL.String() != u.String():
		return nil, fault.Invalid("it redirects")
	case response.StatusCode != http.StatusOK:
		return nil, fault.Invalid("it answers %d", response.StatusCode)
	}
	return io.ReadAll(response.Body)
}

func whyNotFetched(err error) string {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.Message
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return "it is larger than 32 KiB"
	}
	return "its server cannot be reached over HTTPS from this instance; if that stays so, ask an admin to register the app"
}
