package oauthclient

import (
	"path"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
)

// awkwardSecret has characters that Basic authentication must escape.
const awkwardSecret = "a+b/c:d=%é"

func (r replica) registerByHandAs(method, secret string) {
	r.issuer.AddClient(oauthtest.Client{ID: "ours", Secret: secret, AuthMethod: method, RedirectURIs: []string{redirectURI}})
}

// fetchClient returns our client ID metadata document, as an issuer would fetch it.
func fetchClient(clientID string) []byte {
	service := Service{options: Options{PublicURL: publicURL}}
	document, _ := json.Marshal(service.ClientMetadata(path.Base(clientID)))
	return document
}

func TestRegistrationModes(t *testing.T) {
	type test struct {
		config Config
		issuer oauthtest.Options
		byHand string // if set, the client is registered beforehand with this authentication method
		mode   string
	}
	only := func(method string) oauthtest.Options {
		return oauthtest.Options{Metadata: map[string]any{"token_endpoint_auth_methods_supported": []string{method}}}
	}
	documents, ours := oauthtest.Options{FetchClient: fetchClient}, Config{RegistrationMode: ModePreRegistered, ClientID: "ours", ClientSecret: awkwardSecret}
	eachCase(t, map[string]test{
		"auto prefers a configured client": {Config{ClientID: "ours"}, documents, authNone, ModePreRegistered},
		"auto then prefers a document":     {Config{}, documents, "", ModeCIMD},
		"auto registers at last":           {Config{}, oauthtest.Options{}, "", ModeDCR},
		"pre_registered, basic":            {ours, oauthtest.Options{}, authBasic, ModePreRegistered},
		"pre_registered, post":             {ours, only(authPost), authPost, ModePreRegistered},
		"pre_registered, as stated":        {Config{ClientID: " ours\n", ClientSecret: awkwardSecret + "\r\n", AuthMethod: authPost}, oauthtest.Options{}, authPost, ModePreRegistered},
		"cimd":                             {Config{RegistrationMode: ModeCIMD}, documents, "", ModeCIMD},
		"dcr, though documents are taken":  {Config{RegistrationMode: ModeDCR}, documents, "", ModeDCR},
		"dcr, basic":                       {Config{RegistrationMode: ModeDCR}, only(authBasic), "", ModeDCR},
		"dcr, post":                        {Config{RegistrationMode: ModeDCR}, only(authPost), "", ModeDCR},
	}, func(t *testing.T, database *db.DB, c test) {
		r := newWorkspace(t, database, c.issuer)
		if c.byHand != "" {
			r.registerByHandAs(c.byHand, strings.TrimSpace(c.config.ClientSecret))
		}
		r.configure(c.config)
		assert.Equal(t, "mode", r.signIn().RegistrationMode, c.mode)
		r.issuer.ExpireAccess()
		assert.NoError(t, r.connect().call())
		revoked, err := r.Revoke(t.Context(), r.admin, r.server)
		assert.NoError(t, err)
		assert.Equal(t, "revoked", revoked, RevokeResult{Deleted: true, AtIssuer: true})
		assert.Equal(t, "asked of the issuer", r.issuer.Counts(), oauthtest.Counts{Registrations: map[string]int{ModeDCR: 1}[c.mode], Codes: 1, Refreshes: 1, Revocations: 2})
	})
}

func TestAModeThatCannotWorkSaysWhatToDo(t *testing.T) {
	type test struct {
		mode, publicURL string
		issuer          oauthtest.Options
		code, words     string
	}
	registersAt := func(endpoint any) oauthtest.Options {
		return oauthtest.Options{Metadata: map[string]any{"registration_endpoint": endpoint}}
	}
	eachCase(t, map[string]test{
		"no registration":      {ModeAuto, publicURL, registersAt(nil), "oauth_failed", redirectURI},
		"private registration": {ModeDCR, publicURL, registersAt("https://private.test/"), egress.CodeRefused, "pre_registered"},
		"no documents":         {ModeCIMD, publicURL, oauthtest.Options{}, "oauth_failed", "another registration mode"},
		"a local document":     {ModeCIMD, "http://127.0.0.1:8080", oauthtest.Options{FetchClient: fetchClient}, "oauth_failed", "GOCLAW_PUBLIC_URL"},
	}, func(t *testing.T, database *db.DB, c test) {
		r := newWorkspace(t, database, c.issuer)
		r.options.PublicURL = c.publicURL
		r.configure(Config{RegistrationMode: c.mode})
		faulttest.WantCode(t, r.tryStart(), c.code, c.words)
	})
}

func TestARegistrationIsKeptWhileItsIssuerKnowsIt(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		first := r.signIn().ClientID
		assert.Equal(t, "the second client", r.newReplica().signIn().ClientID, first)

		r.issuer.ForgetClients()
		r.issuer.ExpireAccess()
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "dewee mcp oauth start wiki")
		r.signIn()
		assert.Equal(t, "registrations", r.issuer.Counts().Registrations, 2)

		successor := oauthtest.NewIssuer(t, oauthtest.Options{})
		r.resource.Trust(successor)
		r.signIn()
		assert.NoError(t, r.connect().call())
		assert.Equal(t, "registrations at the new issuer", successor.Counts().Registrations, 1)
	})
}

func TestAClientSecretStaysWithItsIssuer(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.registerByHandAs(authBasic, "hush")
		r.configure(Config{ClientID: "ours", ClientSecret: "hush"})
		r.signIn()
		successor := oauthtest.NewIssuer(t, oauthtest.Options{})
		r.resource.Trust(successor)
		faulttest.WantCode(t, r.tryStart(), "oauth_failed", "its configuration is for")

		kept := r.configure(Config{ClientID: "ours", Scopes: []string{"read"}})
		assert.Equal(t, "kept by an edit, with its issuer", kept.HasClientSecret && kept.ClientSecret == "" && kept.Issuer == r.issuer.URL, true)
		assert.Equal(t, "kept for another issuer", r.configure(Config{ClientID: "ours", Issuer: successor.URL}).HasClientSecret, false)
	})
}

func TestARotatedClientSecretRefreshesTheOldToken(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.registerByHandAs(authBasic, "old")
		r.configure(Config{ClientID: "ours", ClientSecret: "old"})
		r.signIn()
		r.registerByHandAs(authBasic, "new")
		r.editToken(pastExpiry)
		kept := r.connect()
		faulttest.WantCode(t, kept.call(), CodeRequired, "invalid_client")
		r.configure(Config{ClientID: "ours", ClientSecret: "new"})
		assert.NoError(t, kept.call())
	})
}

func TestBadConfigurations(t *testing.T) {
	for words, config := range map[string]Config{
		"must be one of auto":    {RegistrationMode: "manual"},
		"must be one of none":    {ClientID: "a", AuthMethod: "private_key_jwt"},
		"needs a client_id":      {RegistrationMode: ModePreRegistered},
		"gets its own client_id": {RegistrationMode: ModeDCR, ClientID: "a"},
		"URL of a metadata":      {RegistrationMode: ModeCIMD, ClientID: "https://a.test"},
		"for a pre-registered":   {ClientSecret: "hush"},
		"takes no client_secret": {ClientID: "a", ClientSecret: "hush", AuthMethod: authNone},
		"issuer must be":         {Issuer: "id.test"},
		"scopes takes":           {Scopes: []string{`"read"`}},
		"client_id":              {ClientID: "a\nb"},
	} {
		_, err := config.normalize()
		faulttest.WantCode(t, err, "invalid_input", words)
	}
}
