package oauth

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestTheConsentPage(t *testing.T) {
	in, person := start(t, nil)
	app := in.Client().RegisterApp("<b>Ed</b>\u202e\nitor", "https://editor.example.test/back?from=dewee")
	flow := app.Begin(nil)

	page := person.Visit(flow.Path).OK().Shows("<b>Ed</b> itor", "not verified", "editor.example.test", "Search and read", "Draft workflows", ann)
	if strings.Contains(page.Body, "<b>Ed") {
		t.Error("the app's name became markup")
	}
	// The consent page's policy has no form-action. These directives keep its forms from being sent elsewhere.
	assert.Contains(t, page.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'", "base-uri 'none'", "script-src 'sha256-")
	assert.Contains(t, in.Visitor().Visit(flow.Path).Header.Get("Content-Security-Policy"), "form-action 'self'")
	person.Visit(app.Begin(params{"scope": "mcp.tools.read"}).Path).OK().Lacks("Draft workflows")
	in.SignedIn("vic@example.test", "viewer").Visit(flow.Path).OK().Lacks("Draft workflows")

	// Only the form that the signed-in user submits gives consent.
	person.Visit(flow.Path + "&decision=allow&workspace=default").OK()
	forged := person
	forged.Client = person.With("Origin", "https://editor.example.test").With("Sec-Fetch-Site", "cross-site")
	flow.Answer(forged, "allow").Want(http.StatusForbidden)
	flow.Answer(in.Visitor(), "allow").Shows("Sign in")
	assert.Equal(t, "the grants", count(t, in, "oauth_grants"), 0)

	for decision, problem := range map[string]string{"allow": "", "deny": "access_denied"} {
		back := flow.Answer(person, decision).Redirected()
		answer := back.Query()
		assert.Equal(t, "the address", back.Host+back.Path+" "+answer.Get("from"), "editor.example.test/back dewee")
		assert.Equal(t, "state", answer.Get("state"), flow.State)
		assert.Equal(t, "iss", answer.Get("iss"), in.URL)
		assert.Equal(t, "error", answer.Get("error"), problem)
		assert.Equal(t, "having a code", answer.Has("code"), problem == "")
	}
}

func TestWhatIsGranted(t *testing.T) {
	in, member := start(t, nil)
	admin := in.SignedIn("adam@example.test", "admin")
	app := in.Client().RegisterApp("Editor")
	for _, c := range []struct {
		person harness.Visitor
		asked  params
		ticked string
		want   string
	}{
		{member, nil, "", "mcp.tools.read"},
		{member, nil, "mcp.tools.write", "mcp.tools.read mcp.tools.write"},
		{member, params{"scope": "mcp.tools.write"}, "", "mcp.tools.read"},
		{member, params{"scope": "mcp.tools.read"}, "mcp.tools.write", "mcp.tools.read"},
		{member, params{"scope": "openid offline_access", "redirect_uri": "", "state": ""}, "", "mcp.tools.read"},
		{member, params{"scope": "workspace.read workspace.memory"}, "workspace.memory", "workspace.read workspace.memory"},
		{member, params{"resource": in.URL + "/mcp"}, "", "mcp.tools.read"},
		{member, params{"resource": strings.ToUpper(in.URL) + workspace + "/"}, "", "workspace.read"},
		{admin, params{"resource": in.URL + workspace}, "workspace.configure", "workspace.read workspace.configure"},
		{admin, params{"resource": in.URL + public, "scope": "operator.admin workspace.read"}, "operator.admin workspace.read", "mcp.tools.read"},
	} {
		flow := app.Begin(c.asked)
		assert.Equal(t, flow.Path, flow.Exchange(flow.Allow(c.person, strings.Fields(c.ticked)...), nil).Tokens().Scope, c.want)
	}

	// The client controls the query, so a parameter in it must not tick a box.
	flow := app.Begin(params{"allow": "mcp.tools.write"})
	assert.Equal(t, "the scope", flow.Exchange(flow.Allow(member), nil).Tokens().Scope, "mcp.tools.read")

	flow = app.Begin(params{"resource": in.URL + workspace})
	flow.Answer(member, "allow", "workspace.configure").Want(http.StatusForbidden).Shows("does not allow workspace.configure", "Connect Editor")
	in.Restart(harness.Env{"GOCLAW_MCP_WORKSPACE_CONFIG_WRITE": "0"})
	assert.Equal(t, "the scope", app.Connect(admin, workspace, "workspace.configure").Scope, "workspace.read")
}

func TestThePersonPicksAmongTheirOwnWorkspaces(t *testing.T) {
	in, person := start(t, nil)
	for _, slug := range []string{"acme", "foreign"} {
		in.Operator().CreateTenant(slug)
		in.Operator().In(slug).PutDocument("default", harness.Document{Path: slug + ".md", Content: "The launch plan."})
	}
	link, _ := url.Parse(in.Operator().In("acme").Invite(ann, "member"))
	person.PostForm(link.Path, url.Values{"code": {link.Query().Get("code")}, "as": {"signed-in"}}).OK()
	app := in.Client().RegisterApp("Editor")
	person.Visit(app.Begin(nil).Path).Shows("(default)", "(acme)").Lacks("foreign")

	person.Base = "/app/w/acme"
	hits := in.Client().As(app.Connect(person, public).Access).MCP(harness.Era2026).Call("memory_search", harness.Object{"query": "launch"}).Hits()
	if len(hits) != 1 || hits[0].Path != "acme.md" {
		t.Errorf("found %+v, want acme.md", hits)
	}
	person.Base = "/app/w/foreign"
	app.Begin(nil).Answer(person, "allow").Want(http.StatusNotFound)
}

func TestRedirectURIs(t *testing.T) {
	in, person := start(t, nil)
	app := in.Client().RegisterApp("Editor",
		"http://localhost/callback", "https://editor.example.test/callback", "someeditor://app/oauth/callback", "http://[::1]:8000/back")
	for _, uri := range append(app.RedirectURIs, "http://localhost:53124/callback", "http://[::1]:9/back", "http://[::1]/back") {
		flow := app.Begin(params{"redirect_uri": uri})
		back := flow.Answer(person, "allow").Redirected()
		assert.Contains(t, back.String(), uri+"?")
		flow.Exchange(back.Query().Get("code"), params{"redirect_uri": uri}).Tokens()
	}
	for _, uri := range []string{
		"", "http://localhost:53124/other", "http://localhost/callback/", "http://localhost/callback?x=1", "http://localhost/callback#x",
		"http://localhost.example.test/callback", "http://localhost:80@example.test/callback", "http://127.0.0.1/callback",
		"https://editor.example.test:8443/callback", "https://editor.example.test/callback/../x", "http://editor.example.test/callback",
		"someeditor://app/oauth/callback/x", "someeditor://app:1/oauth/callback", "someeditor://APP/oauth/callback",
	} {
		flow := app.Begin(params{"redirect_uri": uri})
		person.Get(flow.Path).Want(http.StatusBadRequest).Shows("redirect URI")
		flow.Answer(person, "allow").Want(http.StatusBadRequest)
	}
}

func TestFaultyRequests(t *testing.T) {
	in, person := start(t, nil)
	local, remote := in.Client().RegisterApp("Local"), in.Client().RegisterApp("Remote", "https://remote.example.test/back")
	for code, faults := range map[string][]params{
		"invalid_request": {
			{"code_challenge": ""}, {"code_challenge": "short"}, {"code_challenge_method": "plain"}, {"code_challenge_method": ""}, {"response_type": ""},
		},
		"unsupported_response_type": {{"response_type": "token"}},
		"invalid_target": {
			{"resource": "https://elsewhere.example.test/mcp/server"}, {"resource": in.URL + "/v1"}, {"resource": in.URL + public + "#x"}, {"resource": public},
		},
	} {
		for _, fault := range faults {
			flow := local.Begin(fault)
			answer := flow.Answer(person, "allow").Redirected().Query()
			assert.Equal(t, flow.Path, answer.Get("error")+answer.Get("code")+answer.Get("iss")+answer.Get("state"), code+in.URL+flow.State)
			// Anyone can register a redirect URI, so an error shows a link to a remote site instead
			// of redirecting there.
			assert.Contains(t, person.Get(remote.Begin(fault).Path).Want(http.StatusBadRequest).Body, `href="https://remote.example.test/back?error=`+code)
		}
	}
	person.Get(local.Begin(params{"client_id": "unknown"}).Path).Want(http.StatusBadRequest).Shows("add it again")
	person.Get(local.Begin(nil).Path + "&redirect_uri=https://remote.example.test/back").Want(http.StatusBadRequest).Shows("given once")
	named := local.Begin(params{"resource": in.URL + public}).Path + "&resource=" + in.URL
	person.Get(named + public).OK()
	person.Get(named + workspace).Want(http.StatusBadRequest).Shows("given once")
	assert.Equal(t, "the grants", count(t, in, "oauth_grants"), 0)
}
