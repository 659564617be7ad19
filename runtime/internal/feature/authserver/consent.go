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

const codeMark = "goclaw_ac_"

// challengeText is a SHA-256 digest in base64url.
var challengeText = regexp.MustCompile(`^[\w-]{43}$`)

// Request is a client's authorization request, whose redirect URI is known to be its own.
type Request struct {
	Client   Client
	Resource Resource
	// Required is the scope for reading, and Optional those that the user may add.
	Required, Optional access.Scopes
	// Problem, if set, is why it cannot be granted. The client may be told, at Refusal.
	Problem *fault.Error

	issuer, redirectURI, state, challenge string
}

// Parameters reads a query or a form, in which no name may come twice. RFC 8707
// lets resource do so, but a grant is for one.
func Parameters(encoded string) (url.Values, error) {
	values, err := url.ParseQuery(encoded)
	if err != nil {
		return nil, refuse(CodeInvalidRequest, "the parameters are not form-encoded")
	}
	for name, given := range values {
		if name == "resource" {
			given = slices.Compact(given)
		}
		if len(given) > 1 || text.Check("", given[0]) != nil {
			return nil, refuse(CodeInvalidRequest, "the parameter %.100q must be text, and be given once", name)
		}
	}
	return values, nil
}

// ReadRequest checks an authorization request. An error means that there is no
// safe place to send an answer to, so it is for the user alone.
func (s *Service) ReadRequest(ctx context.Context, query url.Values) (*Request, error) {
	client, err := s.findClient(ctx, query.Get("client_id"))
	if err != nil {
		return nil, err
	}
	redirectURI, err := client.redirectFor(query.Get("redirect_uri"))
	if err != nil {
		return nil, err
	}
	if err := checkRedirect(redirectURI); err != nil {
		return nil, err
	}
	r := &Request{Client: client, issuer: s.issuer, redirectURI: redirectURI, state: query.Get("state"), challenge: query.Get("code_challenge")}
	asked := knownScopes(query.Get("scope"))
	switch indicator := query.Get("resource"); {
	case query.Get("response_type") == "":
		r.Problem = refuse(CodeInvalidRequest, "response_type is missing")
	case query.Get("response_type") != "code":
		r.Problem = refuse(CodeUnsupportedResponse, "response_type must be code")
	case query.Get("code_challenge_method") != "S256" || !challengeText.MatchString(r.challenge):
		r.Problem = refuse(CodeInvalidRequest, "PKCE is required: send a code_challenge, with code_challenge_method S256")
	case indicator == "":
		r.Resource, r.Problem = s.resourceImplied(asked)
	default:
		r.Resource, r.Problem = s.resourceNamed(indicator)
	}
	r.Required = r.Resource.Scopes & reading
	r.Optional = cmp.Or(asked&r.Resource.Scopes, r.Resource.Scopes) &^ reading
	return r, nil
}

func (s *Service) findClient(ctx context.Context, id string) (Client, error) {
	switch {
	case id == "":
		return Client{}, refuse(CodeInvalidRequest, "this page is opened by an AI client: add this instance's MCP URL there, and it will send you back")
	case IsDocument(id):
		return s.readDocument(ctx, id)
	}
	row, err := readClient(ctx, s.db, id)
	return row.describe(), err
}

// Destination is the host or the app that will get the code.
func (r *Request) Destination() string { return destination(r.redirectURI) }

// RedirectURI is the whole of that address.
func (r *Request) RedirectURI() string { return r.redirectURI }

// Local reports whether the code goes to a program on the user's device, where
// nothing proves which program that is.
func (r *Request) Local() bool {
	u, _ := url.Parse(r.redirectURI) // it has passed checkRedirect
	return isLoopback(u) || u.Scheme != "https"
}

// Publisher is the host that serves the client's description, if one does.
func (r *Request) Publisher() string {
	if !IsDocument(r.Client.ID) {
		return ""
	}
	return destination(r.Client.ID)
}

// Fingerprint stands for all that the consent page tells of the request. A client's metadata
// document is read again for the answer, and may name another app or address by then.
func (r *Request) Fingerprint() string {
	told := []string{r.Client.ID, r.Client.Name, r.redirectURI, r.Resource.Path, r.Required.String()}
	return access.Secret(strings.Join(told, "\n")).Digest().String()
}

// SafeToRedirect reports whether a member of the tenant may be sent back unasked: to
// their own device, or to a site that their own admin registered. Anything more
// would make this server an open redirect.
func (r *Request) SafeToRedirect(tenantID string) bool {
	u, _ := url.Parse(r.redirectURI) // it has passed checkRedirect
	return isLoopback(u) || r.Client.TenantID == tenantID
}

// Refusal is the URL that tells the client of the Problem, or else that the user said no.
func (r *Request) Refusal() string {
	why := cmp.Or(r.Problem, refuse(CodeAccessDenied, "the user did not allow it"))
	return r.answer(url.Values{"error": {why.Code}, "error_description": {why.Message}})
}

func (r *Request) answer(parameters url.Values) string {
	parameters.Set("iss", r.issuer)
	if r.state != "" {
		parameters.Set("state", r.state)
	}
	if strings.Contains(r.redirectURI, "?") {
		return r.redirectURI + "&" + parameters.Encode()
	}
	return r.redirectURI + "?" + parameters.Encode()
}

// Serves reports whether the client may be connected to the tenant.
func (c Client) Serves(tenantID string) bool { return c.TenantID == "" || c.TenantID == tenantID }

// Allow records that p, who is signed in, consents to the request with these of
// its optional scopes. It returns the URL that hands the client its code.
func (s *Service) Allow(ctx context.Context, p access.Principal, r *Request, chosen access.Scopes) (string, error) {
	if r.Problem != nil {
		return "", r.Problem
	}
	if !r.Client.Serves(p.TenantID) {
		return "", fault.Forbidden("this app is registered for another workspace")
	}
	scopes := r.Required | (chosen & r.Optional)
	if !p.Scopes.Has(scopes) {
		return "", fault.Forbidden("your role in that workspace is %s, which does not allow %s", p.Role, scopes&^p.Scopes)
	}
	id, code := db.NewID(), access.Mint(codeMark)
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		if err := checkStillThere(ctx, tx, p, r.Client); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO api_keys (id, tenant_id, name, owner_id, scopes, prefix, client_id, created_at, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			id, p.TenantID, r.Client.Name, p.UserID, scopes, access.NewTokenPrefix(), r.Client.ID, db.Now(), fromNow(codeLifetime)); err != nil {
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
	return r.answer(url.Values{"code": {string(code)}}), nil
}

// checkStillThere keeps a grant from slipping past the removal of its member or its client.
func checkStillThere(ctx context.Context, tx *db.Tx, p access.Principal, client Client) error {
	if err := tenant.Lock(ctx, tx, p.TenantID); err != nil {
		return err
	}
	if _, err := tenant.FindMember(ctx, tx, p, p.UserID); err != nil || IsDocument(client.ID) {
		return err
	}
	_, err := readClient(ctx, tx, client.ID)
	return err
}
