package oauth

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const maxFormBytes = 16 << 10

// registrationResponse is the response of RFC 7591: the client's metadata as it was accepted.
type registrationResponse struct {
	authserver.Metadata

	ResponseTypes []string      `json:"response_types"`
	IssuedAt      int64         `json:"client_id_issued_at"`
	Secret        access.Secret `json:"client_secret,omitempty"`
	SecretExpiry  *int64        `json:"client_secret_expires_at,omitzero"` // 0 means never
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) error {
	if wait := s.registrations.CountRequest(limit.AddressKey(s.proxies.CallerAddress(r)), time.Now()); wait > 0 {
		httpx.RetryAfter(w, wait)
		writeError(w, http.StatusTooManyRequests, "too_many_requests", "this address has registered too many clients")
		return nil
	}
	var body bytes.Buffer
	if err := httpx.ReadBody(w, r, authserver.MaxMetadataBytes, &body); err != nil {
		return err
	}
	requested, err := authserver.ParseMetadata(body.Bytes())
	if err != nil {
		return err
	}
	client, err := s.auth.Register(r.Context(), requested)
	if err != nil {
		return err
	}
	resp := registrationResponse{
		Metadata:      authserver.Metadata{ID: client.ID, Name: client.Name, RedirectURIs: client.RedirectURIs, AuthMethod: authserver.AuthNone, GrantTypes: grantTypes},
		ResponseTypes: responseTypes,
		IssuedAt:      client.CreatedAt.Std().Unix(),
	}
	if client.Confidential {
		resp.AuthMethod, resp.Secret, resp.SecretExpiry = requested.AuthMethod, client.Secret, new(int64)
	}
	writeJSON(w, http.StatusCreated, resp)
	return nil
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) error {
	form, client, err := readForm(w, r)
	if err != nil {
		return err
	}
	var tokens authserver.TokenResponse
	switch form.Get("grant_type") {
	case "authorization_code":
		if err := require(form, "code", "code_verifier"); err != nil {
			return err
		}
		tokens, err = s.auth.ExchangeCode(r.Context(), client, authserver.CodeRequest{
			Code: access.Secret(form.Get("code")), Verifier: form.Get("code_verifier"),
			RedirectURI: form.Get("redirect_uri"), Resource: form.Get("resource"),
		})
	case "refresh_token":
		if err := require(form, "refresh_token"); err != nil {
			return err
		}
		tokens, err = s.auth.Refresh(r.Context(), client, access.Secret(form.Get("refresh_token")), form.Get("resource"))
	case "":
		err = fault.Invalid("grant_type is missing; send the parameters in the body, as application/x-www-form-urlencoded")
	default:
		err = fault.New(fault.KindInvalid, authserver.CodeUnsupportedGrant, "grant_type must be authorization_code or refresh_token")
	}
	if err == nil {
		writeJSON(w, http.StatusOK, tokens)
	}
	return err
}

func (s *Server) revoke(w http.ResponseWriter, r *http.Request) error {
	form, client, err := readForm(w, r)
	if err != nil {
		return err
	}
	if err := require(form, "token"); err != nil {
		return err
	}
	return s.auth.Revoke(r.Context(), client, access.Secret(form.Get("token")))
}

// require rejects a missing parameter as invalid_request. Otherwise it would look like an invalid
// OAuth grant, and the client would make its user sign in again.
func require(form url.Values, names ...string) error {
	for _, name := range names {
		if form.Get(name) == "" {
			return fault.Invalid("%s is missing", name)
		}
	}
	return nil
}

// readForm reads the parameters and the client's credentials. It ignores the query, which proxies log.
func readForm(w http.ResponseWriter, r *http.Request) (form url.Values, client authserver.Credentials, err error) {
	var body bytes.Buffer
	if err := httpx.ReadBody(w, r, maxFormBytes, &body); err != nil {
		return nil, client, err
	}
	if form, err = authserver.ParseParameters(body.String()); err != nil {
		return nil, client, err
	}
	client = authserver.Credentials{ID: form.Get("client_id"), Secret: access.Secret(form.Get("client_secret"))}
	encodedID, secret, basic := r.BasicAuth()
	if !basic {
		return form, client, nil
	}
	// OAuth form-encodes Basic credentials. The secret needs no decoding: Dewee's have only letters, digits and _.
	id, err := url.QueryUnescape(encodedID)
	if err != nil || text.Check("", id) != nil || cmp.Or(client.ID, id) != id {
		return nil, client, fault.Invalid("the Authorization header must name the same client as the body, form-encoded")
	}
	return form, authserver.Credentials{ID: id, Secret: access.Secret(secret)}, nil
}
