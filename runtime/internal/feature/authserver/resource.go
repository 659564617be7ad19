package authserver

import (
	"net/url"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Resource is a protected resource: an MCP endpoint that accepts access tokens.
type Resource struct {
	Path string
	// Alias is another path of the same endpoint, if it has one.
	Alias string
	// Scopes are the scopes that the resource's tokens may have. No two resources share a scope,
	// and that is what stops one resource from accepting another's tokens.
	Scopes access.Scopes
}

// readScopes are the scopes that a user cannot decline. A grant gets the one that belongs to its resource.
const readScopes = access.ToolsRead | access.WorkspaceRead

// AddResource adds a protected resource. Call it before serving any request.
func (s *Service) AddResource(resource Resource) { s.resources = append(s.resources, resource) }

// Resources lists the enabled endpoints.
func (s *Service) Resources() []Resource { return s.resources }

// ResourceURLs lists the URLs of the enabled endpoints, which users enter in their clients.
func (s *Service) ResourceURLs() (urls []string) {
	for _, resource := range s.resources {
		urls = append(urls, s.issuer+resource.Path)
	}
	return urls
}

// findResource returns the endpoint for a resource indicator (RFC 8707). It ignores the query,
// because a parameter such as ?agent= selects something within an endpoint.
func (s *Service) findResource(indicator string) (Resource, *fault.Error) {
	issuer, _ := url.Parse(s.issuer) // validated with the configuration
	if u, err := url.Parse(indicator); err == nil && egress.SameOrigin(u, issuer) && u.User == nil && u.Fragment == "" {
		path := strings.TrimSuffix(u.EscapedPath(), "/")
		for _, resource := range s.resources {
			if path != "" && (path == resource.Path || path == resource.Alias) {
				return resource, nil
			}
		}
	}
	return Resource{}, s.invalidTargetError()
}

// defaultResource picks the endpoint for a request without a resource indicator. It goes by the
// requested scopes, and otherwise prefers the tools endpoint, which allows the least.
func (s *Service) defaultResource(requested access.Scopes) (Resource, *fault.Error) {
	for _, scopes := range []access.Scopes{requested & access.ToolScopes, requested, access.ToolScopes, access.AllScopes} {
		if i := slices.IndexFunc(s.resources, func(r Resource) bool { return r.Scopes.HasAny(scopes) }); i >= 0 {
			return s.resources[i], nil
		}
	}
	return Resource{}, s.invalidTargetError()
}

func (s *Service) invalidTargetError() *fault.Error {
	if len(s.resources) == 0 {
		return oauthError(CodeInvalidTarget, "no MCP endpoint is on at this instance")
	}
	return oauthError(CodeInvalidTarget, "the resource must be %s", strings.Join(s.ResourceURLs(), " or "))
}

// knownScopes parses a scope parameter, ignoring unknown names. Clients send openid, offline_access
// and names of their own to every server.
func knownScopes(names string) (known access.Scopes) {
	for name := range strings.FieldsSeq(names) {
		scope, _ := access.ParseScopes([]string{name})
		known |= scope
	}
	return known
}
