package authserver

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const codePrefix = "goclaw_ac_"

// codeChallengePattern matches an S256 code challenge: a SHA-256 digest in base64url.
var codeChallengePattern = regexp.MustCompile(`^[\w-]{43}$`)

// Request is an authorization request whose client and redirect URI have been verified.
type Request struct {
	Client   Client
	Resource Resource
	// Required is the resource's read scope. Optional are the scopes that the user may add.
	Required, Optional access.Scopes
	// Problem, if set, is why the request is invalid. ErrorRedirectURL reports it to the client.
	Problem *fault.Error

	issuer, redirectURI, state, challenge string
}

// ParseParameters parses a query or a form, and rejects repeated parameters. RFC 8707 lets resource
// repeat, but a grant is for one resource, so only repeats of the same value are accepted.
func ParseParameters(encoded string) (url.Values, error) {
	values, err := url.ParseQuery(encoded)
	if err != nil {
		return nil, oauthError(CodeInvalidRequest, "the parameters are not form-encoded")
	}
	for name, list := range values {
		if name == "resource" {
			list = slices.Compact(list)
		}
		if len(list) > 1 || text.Check("", list[0]) != nil {
			return nil, oauthError(CodeInvalidRequest, "the parameter %.100q must be text, and be given once", name)
		}
	}
	return values, nil
}

// ValidateRequest validates an authorization request. An error means that the redirect URI cannot be trusted,
// so show the error to the user and do not redirect. Other errors are in the result's Problem.
func (s *Service) ValidateRequest(ctx context.Context, query url.Values) (*Request, error) {
	client, err := s.findClient(ctx, query.Get("client_id"))
	if err != nil {
		return nil, err
	}
	redirectURI, err := client.resolveRedirect(query.Get("redirect_uri"))
	if err != nil {
		return nil, err
	}
	if err := checkRedirect(redirectURI); err != nil {
		return nil, err
	}
	r := &Request{Client: client, issuer: s.issuer, redirectURI: redirectURI, state: query.Get("state"), challenge: query.Get("code_challenge")}
	requested := knownScopes(query.Get("scope"))
	switch indicator := query.Get("resource"); {
	case query.Get("response_type") == "":
		r.Problem = oauthError(CodeInvalidRequest, "response_type is missing")
	case query.Get("response_type") != "code":
		r.Problem = oauthError(CodeUnsupportedResponse, "response_type must be code")
	case query.Get("code_challenge_method") != "S256" || !codeChallengePattern.MatchString(r.challenge):
		r.Problem = oauthError(CodeInvalidRequest, "PKCE is required: send a code_challenge, with code_challenge_method S256")
	case indicator == "":
		r.Resource, r.Problem = s.defaultResource(requested)
	default:
		r.Resource, r.Problem = s.findResource(indicator)
	}
	r.Required = r.Resource.Scopes & readScopes
	r.Optional = cmp.Or(requested&r.Resource.Scopes, r.Resource.Scopes) &^ readScopes
	return r, nil
}

func (s *Service) findClient(ctx context.Context, id string) (Client, error) {
	switch {
	case id == "":
		return Client{}, oauthError(CodeInvalidRequest, "this page is opened by an AI client: add this instance's MCP URL there, and it will send you back")
	case IsMetadataURL(id):
		return s.fetchClient(ctx, id)
	}
	row, err := readClient(ctx, s.db, id)
	return row.toClient(), err
}

// Destination returns the host or the app that will receive the authorization code.
func (r *Request) Destination() string { return destination(r.redirectURI) }

// RedirectURI returns the full redirect URI.
func (r *Request) RedirectURI() string { return r.redirectURI }

// Local reports whether the code goes to a program on the user's device. The server cannot verify which program.
func (r *Request) Local() bool {
	u, _ := url.Parse(r.redirectURI) // it has passed checkRedirect
	return isLoopback(u) || u.Scheme != "https"
}

// Publisher returns the host of the client's metadata document, or "" if the client has none.
func (r *Request) Publisher() string {
	if !IsMetadataURL(r.Client.ID) {
		return ""
	}
	return destination(r.Client.ID)
}

// Fingerprint is a hash of what the consent page shows about the request. The page's form sends it back, because a
// client's metadata document is fetched again on submit, and may have a different name or redirect URI by then.
func (r *Request) Fingerprint() string {
	shown := []string{r.Client.ID, r.Client.Name, r.redirectURI, r.Resource.Path, r.Required.String()}
	return access.Secret(strings.Join(shown, "\n")).Digest().String()
}

// SafeToRedirect reports whether a member of the tenant may be sent to the redirect URI without being asked. The URI
// must be on loopback, or belong to a client that the tenant's admin registered. Allowing more would make this
// server an open redirector.
func (r *Request) SafeToRedirect(tenantID string) bool {
	u, _ := url.Parse(r.redirectURI) // it has passed checkRedirect
	return isLoopback(u) || r.Client.TenantID == tenantID
}

// ErrorRedirectURL returns the redirect URI with an error response: the Problem if there is one, else access_denied.
func (r *Request) ErrorRedirectURL() string {
	problem := cmp.Or(r.Problem, oauthError(CodeAccessDenied, "the user did not allow it"))
	return r.responseURL(url.Values{"error": {problem.Code}, "error_description": {problem.Message}})
}

func (r *Request) responseURL(params url.Values) string {
	params.Set("iss", r.issuer)
	if r.state != "" {
		params.Set("state", r.state)
	}
	if strings.Contains(r.redirectURI, "?") {
		return r.redirectURI + "&" + params.Encode()
	}
	return r.redirectURI + "?" + params.Encode()
}

// AllowsTenant reports whether members of the tenant may use the client.
func (c Client) AllowsTenant(tenantID string) bool { return c.TenantID == "" || c.TenantID == tenantID }

// Allow creates a grant for p, who has consented to the request with the chosen optional scopes. It
// returns the redirect URI with the authorization code.
func (s *Service) Allow(ctx context.Context, p access.Principal, r *Request, chosen access.Scopes) (string, error) {
	if r.Problem != nil {
		return "", r.Problem
	}
	if !r.Client.AllowsTenant(p.TenantID) {
		return "", fault.Forbidden("this app is registered for another workspace")
	}
	scopes := r.Required | (chosen & r.Optional)
	if !p.Scopes.Has(scopes) {
		return "", fault.Forbidden("your role in that workspace is %s, which does not allow %s", p.Role, scopes&^p.Scopes)
	}
	id, code := db.NewID(), access.Mint(codePrefix)
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		if err := checkMemberAndClient(ctx, tx, p, r.Client); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO api_keys (id, tenant_id, name, owner_id, scopes, prefix, client_id, created_at, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			id, p.TenantID, r.Client.Name, p.UserID, scopes, access.NewTokenPrefix(), r.Client.ID, db.Now(), db.Now().Add(codeLifetime)); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO oauth_grants (key_id, resource, redirect_uri, code_hash, code_challenge) VALUES ($1, $2, $3, $4, $5)`,
			id, r.Resource.Path, r.redirectURI, code.Digest().String(), r.challenge); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "app.connect", id)
	})
	if err != nil {
		return "", err
	}
	return r.responseURL(url.Values{"code": {string(code)}}), nil
}

// checkMemberAndClient locks the tenant and checks that the member and the client still exist.
// Otherwise a grant created during the removal of either would never be revoked.
func checkMemberAndClient(ctx context.Context, tx *db.Tx, p access.Principal, client Client) error {
	if err := tenant.Lock(ctx, tx, p.TenantID); err != nil {
		return err
	}
	if _, err := tenant.FindMember(ctx, tx, p, p.UserID); err != nil || IsMetadataURL(client.ID) {
		return err
	}
	_, err := readClient(ctx, tx, client.ID)
	return err
}
