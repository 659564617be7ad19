package oauthclient

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
)

// discovery is what a sign-in needs from the metadata of a server and its issuer.
type discovery struct {
	resource string   // the server's resource indicator (RFC 8707)
	scopes   []string // the scopes that the server suggests for a first sign-in
	issuer   *oauthex.AuthServerMeta
}

// discover finds a server's issuer and fetches its metadata. If wantedIssuer is set, no other is accepted.
func (s *Service) discover(ctx context.Context, server Server, challenges challengeSummary, wantedIssuer string) (discovery, error) {
	endpoint, err := url.Parse(server.URL)
	if err != nil || !isSecure(server.URL) {
		return discovery{}, oauthFailed("OAuth needs an https:// URL for %s, since tokens must not travel unencrypted", server.Name)
	}
	c, err := s.probe(ctx, server)
	if err != nil {
		return discovery{}, toFault(server.Name, err)
	}
	challenges = challenges.merge(c, nil)
	meta, err := s.fetchResourceMetadata(ctx, server, endpoint, challenges.MetadataURL)
	if err != nil {
		return discovery{}, err
	}
	result := discovery{resource: meta.Resource, scopes: strings.Fields(challenges.InitialScopes)}
	if len(result.scopes) == 0 {
		result.scopes = meta.ScopesSupported
	}

	issuer := meta.AuthorizationServers[0]
	if wantedIssuer != "" {
		i := slices.IndexFunc(meta.AuthorizationServers, func(candidate string) bool { return sameIssuer(candidate, wantedIssuer) })
		if i < 0 {
			return result, oauthFailed("%s names the authorization server %s, but its configuration is for %s; if that is intended, set the issuer and the client again with `dewee mcp oauth config`",
				server.Name, quoted(issuer), quoted(wantedIssuer))
		}
		issuer = meta.AuthorizationServers[i]
	}
	result.issuer, err = s.fetchIssuerMetadata(ctx, server, issuer)
	return result, err
}

// probe gets the server's challenge by sending a request without a token: a POST for streamable-http and,
// if that gets a 404 or 405, a GET for sse. Neither request has side effects.
func (s *Service) probe(ctx context.Context, server Server) (challenge, error) {
	for _, attempt := range []struct{ method, body string }{
		{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`},
		{http.MethodGet, ""},
	} {
		req, err := http.NewRequestWithContext(ctx, attempt.method, server.URL, strings.NewReader(attempt.body))
		if err != nil {
			return challenge{}, err
		}
		req.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}}
		resp, err := s.http.Do(req)
		if err != nil {
			return challenge{}, err
		}
		resp.Body.Close()
		if resp.StatusCode == http.StatusUnauthorized {
			return parseChallenge(resp), nil
		}
		if resp.StatusCode != http.StatusNotFound && resp.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return challenge{}, nil
}

// fetchResourceMetadata returns a server's protected resource metadata (RFC 9728), which lists at
// least one issuer. challengeURL is the resource_metadata of the server's challenge, if any.
func (s *Service) fetchResourceMetadata(ctx context.Context, server Server, endpoint *url.URL, challengeURL string) (*oauthex.ProtectedResourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	origin, path := splitURL(endpoint)
	locations := slices.Compact([]string{origin + wellKnown + path, origin + wellKnown})
	if challengeURL != "" {
		locations = union([]string{challengeURL}, locations)
	}
	meta, err := fetchFirstValid(ctx, s.http, "the OAuth metadata of "+server.Name, locations,
		func(d *oauthex.ProtectedResourceMetadata) bool { return len(d.AuthorizationServers) > 0 })
	switch {
	case err != nil:
		return nil, err
	case meta == nil:
		// Protocol version 2025-03-26 has no such metadata: the server is its own issuer.
		return &oauthex.ProtectedResourceMetadata{Resource: origin + path, AuthorizationServers: []string{origin}}, nil
	case !resourceCovers(meta.Resource, endpoint):
		// Without this check, a server could name another resource, and be sent a token for that resource.
		return nil, oauthFailed("the OAuth metadata of %s is for %s, which is not its URL", server.Name, quoted(meta.Resource))
	}
	return meta, nil
}

// resourceCovers reports whether resource is the endpoint's URL or one of its parent paths.
func resourceCovers(resource string, endpoint *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil || u.Fragment != "" || !egress.SameOrigin(u, endpoint) {
		return false
	}
	_, prefix := splitURL(u)
	_, path := splitURL(endpoint)
	return strings.HasPrefix(path+"/", prefix+"/")
}

// fetchIssuerMetadata fetches and validates authorization server metadata (RFC 8414 or OpenID Connect).
func (s *Service) fetchIssuerMetadata(ctx context.Context, server Server, issuer string) (*oauthex.AuthServerMeta, error) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	subject := "the authorization server " + quoted(issuer)
	parsed, err := url.Parse(issuer)
	if err != nil || !isSecure(issuer) {
		return nil, oauthFailed("%s does not have an https:// URL", subject)
	}
	origin, path := splitURL(parsed)
	locations := slices.Compact([]string{origin + oauth + path, origin + openID + path, origin + path + openID})
	meta, err := fetchFirstValid(ctx, s.http, subject, locations, func(d *oauthex.AuthServerMeta) bool { return d.Issuer != "" })
	switch {
	case err != nil:
		return nil, err
	case meta == nil:
		return nil, oauthFailed("%s does not seem to offer OAuth: %s publishes no authorization server metadata", server.Name, quoted(issuer))
	case !sameIssuer(meta.Issuer, issuer):
		return nil, oauthFailed("%s calls itself %s, so its metadata cannot be trusted", subject, quoted(meta.Issuer))
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return nil, oauthFailed("%s does not declare PKCE with S256, which MCP requires", subject)
	}
	for _, endpoint := range []string{
		meta.AuthorizationEndpoint, meta.TokenEndpoint,
		cmp.Or(meta.RegistrationEndpoint, issuer), cmp.Or(meta.RevocationEndpoint, issuer),
	} {
		if !isSecure(endpoint) {
			return nil, oauthFailed("%s has the endpoint %s, which is not an https:// URL", subject, quoted(endpoint))
		}
	}
	// Find out now if the egress guard blocks the token endpoint, rather than after the user has signed in.
	if err := s.options.Guard.CheckURL(ctx, meta.TokenEndpoint); err != nil {
		return nil, toFault("the token endpoint of "+subject, err)
	}
	return meta, nil
}

// splitURL returns a URL's origin and its path without a trailing slash. It drops the query, which
// may hold a key.
func splitURL(u *url.URL) (origin, path string) {
	return u.Scheme + "://" + strings.ToLower(u.Host), strings.TrimSuffix(u.EscapedPath(), "/")
}

type metadataDocument interface {
	oauthex.ProtectedResourceMetadata | oauthex.AuthServerMeta
}

// fetchFirstValid returns the first valid document among the locations, or nil. It reports a failed
// fetch only if no location has the document, because some hosts answer every unknown path with a
// redirect, a 500 or their home page.
func fetchFirstValid[Document metadataDocument](ctx context.Context, client *http.Client, subject string, locations []string, valid func(*Document) bool) (*Document, error) {
	var firstErr error
	for _, location := range locations {
		body, err := fetch(ctx, client, location)
		if document := new(Document); err == nil && json.Unmarshal(body, document) == nil && valid(document) {
			return document, nil
		}
		if err != nil && firstErr == nil {
			firstErr = toFault(subject, err)
		}
	}
	return nil, firstErr
}

// fetch returns nil, nil if there is no document at the location.
func fetch(ctx context.Context, client *http.Client, location string) ([]byte, error) {
	if !isSecure(location) {
		return nil, oauthFailed("%s is not an https:// URL", quoted(location))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch {
	case isTransient(resp.StatusCode):
		return nil, unreachable("the answer had the status %d", resp.StatusCode)
	case resp.StatusCode != http.StatusOK:
		return nil, nil
	}
	return io.ReadAll(resp.Body)
}

// isSecure reports whether codes and tokens may be sent to a URL: it is HTTPS, or HTTP on loopback.
func isSecure(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || u.User != nil {
		return false
	}
	return u.Scheme == "https" || (u.Scheme == "http" && isLoopback(u))
}

func isLoopback(u *url.URL) bool { return egress.IsLoopback(strings.ToLower(u.Hostname())) }

// sameIssuer ignores a trailing slash, on which real servers and their issuers often disagree.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
