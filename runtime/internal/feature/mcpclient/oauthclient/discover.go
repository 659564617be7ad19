package oauthclient

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
)

// discovery is what a server and its issuer say of themselves.
type discovery struct {
	resource string   // the name under which the issuer knows the server
	scopes   []string // those that the server suggests for a first sign-in
	issuer   *oauthex.AuthServerMeta
}

// discover follows a server to its issuer, which must be wantedIssuer if that is set.
func (s *Service) discover(ctx context.Context, server Server, known demands, wantedIssuer string) (discovery, error) {
	endpoint, err := url.Parse(server.URL)
	if err != nil || !isSecure(server.URL) {
		return discovery{}, unusable("OAuth needs an https:// URL for %s, since tokens must not travel unencrypted", server.Name)
	}
	asked, err := s.probe(ctx, server)
	if err != nil {
		return discovery{}, explain(server.Name, err)
	}
	known = known.with(asked, nil)
	described, err := s.describeResource(ctx, server, endpoint, known.MetadataURL)
	if err != nil {
		return discovery{}, err
	}
	found := discovery{resource: described.Resource, scopes: strings.Fields(known.FirstScopes)}
	if len(found.scopes) == 0 {
		found.scopes = described.ScopesSupported
	}

	issuer := described.AuthorizationServers[0]
	if wantedIssuer != "" {
		i := slices.IndexFunc(described.AuthorizationServers, func(named string) bool { return sameIssuer(named, wantedIssuer) })
		if i < 0 {
			return found, unusable("%s names the authorization server %s, but its configuration is for %s; if that is intended, set the issuer and the client again with `dewee mcp oauth config`",
				server.Name, quoted(issuer), quoted(wantedIssuer))
		}
		issuer = described.AuthorizationServers[i]
	}
	found.issuer, err = s.describeIssuer(ctx, server, issuer)
	return found, err
}

// probe asks without a token, first as a streamable-http client and then as an
// sse one, to see the challenge. Neither request changes anything.
func (s *Service) probe(ctx context.Context, server Server) (challenge, error) {
	for _, ask := range []struct{ method, body string }{
		{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`},
		{http.MethodGet, ""},
	} {
		request, err := http.NewRequestWithContext(ctx, ask.method, server.URL, strings.NewReader(ask.body))
		if err != nil {
			return challenge{}, err
		}
		request.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}}
		response, err := s.http.Do(request)
		if err != nil {
			return challenge{}, err
		}
		response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized {
			return challengeOf(response), nil
		}
		if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return challenge{}, nil
}

// describeResource returns a server's metadata (RFC 9728), which names at least one issuer.
func (s *Service) describeResource(ctx context.Context, server Server, endpoint *url.URL, namedLocation string) (*oauthex.ProtectedResourceMetadata, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	origin, path := split(endpoint)
	locations := slices.Compact([]string{origin + wellKnown + path, origin + wellKnown})
	if namedLocation != "" {
		locations = union([]string{namedLocation}, locations)
	}
	described, err := firstDocument(ctx, s.http, "the OAuth metadata of "+server.Name, locations,
		func(d *oauthex.ProtectedResourceMetadata) bool { return len(d.AuthorizationServers) > 0 })
	switch {
	case err != nil:
		return nil, err
	case described == nil:
		// Under protocol 2025-03-26 there is no such document, and a server is its own issuer.
		return &oauthex.ProtectedResourceMetadata{Resource: origin + path, AuthorizationServers: []string{origin}}, nil
	case !covers(described.Resource, endpoint):
		// Otherwise a server could have us fetch, and hand it, a token for another.
		return nil, unusable("the OAuth metadata of %s is for %s, which is not its URL", server.Name, quoted(described.Resource))
	}
	return described, nil
}

// covers reports whether a resource is the endpoint, or a folder that holds it.
func covers(resource string, endpoint *url.URL) bool {
	named, err := url.Parse(resource)
	if err != nil || named.Fragment != "" || !egress.SameOrigin(named, endpoint) {
		return false
	}
	_, folder := split(named)
	_, path := split(endpoint)
	return strings.HasPrefix(path+"/", folder+"/")
}

// describeIssuer returns an issuer's metadata (RFC 8414 or OpenID Connect), if it is safe to use.
func (s *Service) describeIssuer(ctx context.Context, server Server, issuer string) (*oauthex.AuthServerMeta, error) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	party := "the authorization server " + quoted(issuer)
	parsed, err := url.Parse(issuer)
	if err != nil || !isSecure(issuer) {
		return nil, unusable("%s does not have an https:// URL", party)
	}
	origin, path := split(parsed)
	locations := slices.Compact([]string{origin + oauth + path, origin + openID + path, origin + path + openID})
	described, err := firstDocument(ctx, s.http, party, locations, func(d *oauthex.AuthServerMeta) bool { return d.Issuer != "" })
	switch {
	case err != nil:
		return nil, err
	case described == nil:
		return nil, unusable("%s does not seem to offer OAuth: %s publishes no authorization server metadata", server.Name, quoted(issuer))
	case !sameIssuer(described.Issuer, issuer):
		return nil, unusable("%s calls itself %s, so its metadata cannot be trusted", party, quoted(described.Issuer))
	case !slices.Contains(described.CodeChallengeMethodsSupported, "S256"):
		return nil, unusable("%s does not declare PKCE with S256, which MCP requires", party)
	}
	for _, endpoint := range []string{
		described.AuthorizationEndpoint, described.TokenEndpoint,
		cmp.Or(described.RegistrationEndpoint, issuer), cmp.Or(described.RevocationEndpoint, issuer),
	} {
		if !isSecure(endpoint) {
			return nil, unusable("%s has the endpoint %s, which is not an https:// URL", party, quoted(endpoint))
		}
	}
	// Better now than after the admin has signed in.
	if err := s.options.Guard.CheckURL(ctx, described.TokenEndpoint); err != nil {
		return nil, explain("the token endpoint of "+party, err)
	}
	return described, nil
}

// split gives a URL's origin, and its path with no final slash. The query, which may hold a key, is left out.
func split(u *url.URL) (origin, path string) {
	return u.Scheme + "://" + strings.ToLower(u.Host), strings.TrimSuffix(u.EscapedPath(), "/")
}
