package authserver

import (
	"net/url"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Resource is an MCP endpoint that takes access tokens.
type Resource struct {
	Path string
	// Alias is another path of the same endpoint, if it has one.
	Alias string
	// Scopes are those that its tokens may hold. No two resources share one, which
	// is what keeps each from taking the other's tokens.
	Scopes access.Scopes
}

// reading are the scopes that every grant has, as far as its resource knows them.
const reading = access.ToolsRead | access.WorkspaceRead

// Protect adds a resource, before any request is served.
func (s *Service) Protect(resource Resource) { s.resources = append(s.resources, resource) }

// Resources lists the endpoints that are on.
func (s *Service) Resources() []Resource { return s.resources }

// ResourceURLs lists what people give their clients.
func (s *Service) ResourceURLs() (urls []string) {
	for _, resource := range s.resources {
		urls = append(urls, s.issuer+resource.Path)
	}
	return urls
}

// resourceNamed finds the endpoint of an RFC 8707 resource indicator. A query, as
// in ?agent=, selects something within an endpoint and so makes no difference.
func (s *Service) resourceNamed(indicator string) (Resource, *fault.Error) {
	issuer, _ := url.Parse(s.issuer) // checked as a setting
	if named, err := url.Parse(indicator); err == nil && egress.SameOrigin(named, issuer) && named.User == nil && named.Fragment == "" {
		path := strings.TrimSuffix(named.EscapedPath(), "/")
		for _, resource := range s.resources {
			if path != "" && (path == resource.Path || path == resource.Alias) {
				return resource, nil
			}
		}
	}
	return Resource{}, s.noSuchResource()
}

// resourceImplied chooses for a client that names no resource: by its scopes, and
// else the endpoint that does least.
func (s *Service) resourceImplied(asked access.Scopes) (Resource, *fault.Error) {
	for _, telling := range []access.Scopes{asked & access.ToolScopes, asked, access.ToolScopes, access.AllScopes} {
		if i := slices.IndexFunc(s.resources, func(r Resource) bool { return r.Scopes.HasAny(telling) }); i >= 0 {
			return s.resources[i], nil
		}
	}
	return Resource{}, s.noSuchResource()
}

func (s *Service) noSuchResource() *fault.Error {
	if len(s.resources) == 0 {
		return refuse(CodeInvalidTarget, "no MCP endpoint is on at this instance")
	}
	return refuse(CodeInvalidTarget, "the resource must be %s", strings.Join(s.ResourceURLs(), " or "))
}

// knownScopes passes over the names that are not ours: clients send openid,
// offline_access and names of their own to every server.
func knownScopes(names string) (known access.Scopes) {
	for name := range strings.FieldsSeq(names) {
		scope, _ := access.ParseScopes([]string{name})
		known |= scope
	}
	return known
}
