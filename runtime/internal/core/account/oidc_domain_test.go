package account

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// handlerTransport serves every request from a handler, so that no connection is made.
type handlerTransport struct{ http.Handler }

func (p handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	p.ServeHTTP(answer, r)
	return answer.Result(), nil
}

// fakeProvider stands in for the provider with this issuer. It uses the authorization code as the
// ID token's claims.
func fakeProvider(t *testing.T, issuer string) {
	t.Helper()
	key := assert.Must(rsa.GenerateKey(rand.Reader, 2048))
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "1", Algorithm: oidc.RS256}}}
	discovery.SetIssuer(issuer)
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"token_type": "Bearer", "access_token": "opaque", "id_token": %q}`, oidctest.SignIDToken(key, "1", oidc.RS256, r.FormValue("code")))
	})
	providerClient.Transport = handlerTransport{mux}
	t.Cleanup(func() { providerClient.Transport = nil })
}

func TestGoogleVouchesForAListedDomainOnlyWithItsHostedDomain(t *testing.T) {
	const google = "https://accounts.google.com"
	fakeProvider(t, google)
	database := dbtest.SQLite(t)
	ctx, operator := t.Context(), tenanttest.New(t, database, "acme")
	tenanttest.Member(t, database, operator, "added@acme.test", access.Member)
	tenanttest.Member(t, database, operator, "contractor@other.test", access.Member)
	s := New(database, tenant.New(database), Options{OIDC: config.OIDC{
		Issuer: google, ClientID: "dewee", Domains: []string{"acme.test", "acme-labs.test", "gmail.com"}, Tenant: "acme", Role: "member",
	}})

	for _, test := range []struct {
		name, email, hostedDomain string
		signsIn                   bool
	}{
		{"a personal account with a company address", "eve@acme.test", "", false},
		{"an account of another company", "eve@acme.test", "other.test", false},
		{"a personal account with a member's address", "added@acme.test", "", false},
		{"an unlisted address in the company's account", "eve@other.test", "acme.test", false},
		{"the company's account", "kim@acme.test", "acme.test", true},
		{"one in the company's second domain", "lee@acme-labs.test", "acme.test", true},
		{"a member of an unlisted domain", "contractor@other.test", "", true},
		{"a Gmail address, where Gmail is listed", "someone@gmail.com", "", true},
	} {
		claims := map[string]any{
			"iss": google, "aud": "dewee", "sub": "1", "nonce": "n", "exp": time.Now().Add(time.Hour).Unix(), "email": test.email, "email_verified": true,
		}
		if test.hostedDomain != "" {
			claims["hd"] = test.hostedDomain
		}
		_, err := s.FinishOIDC(ctx, Session{}, OIDCFlow{State: "s", Nonce: "n"}, "s", string(assert.Must(json.Marshal(claims))))
		if test.signsIn && err != nil || !test.signsIn && !fault.Is(err, fault.KindForbidden) {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
	if _, err := tenant.FindMember(ctx, database, operator, "eve@acme.test"); !fault.Is(err, fault.KindNotFound) {
		t.Errorf("looking for the stranger among the members: %v", err)
	}
}
