package oauth

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// TestEverySwitchAgainstEveryPath keeps one database throughout, so that each combination is also
// tested with the keys and tokens that were issued with all three switches on.
func TestEverySwitchAgainstEveryPath(t *testing.T) {
	in, person := start(t, nil)
	app := in.Client().RegisterApp("Editor")
	publicToken, workspaceToken := app.Connect(person, public).Access, app.Connect(person, workspace).Access
	publicKey := in.Operator().CreateKey(ann, "mcp.tools.read").Secret
	workspaceKey := in.Operator().CreateKey(ann, "workspace.read").Secret

	const (
		wellKnown         = "/.well-known/oauth-protected-resource"
		workspaceDocument = "/oauth/protected-resource/mcp/workspace"
	)
	for bits := range 8 {
		publicOn, oauthOn, workspaceOn := bits&1 != 0, bits&2 != 0, bits&4 != 0
		in.Restart(harness.Env{
			"GOCLAW_MCP_PUBLIC_ENABLED":       fmt.Sprint(publicOn),
			"GOCLAW_MCP_PUBLIC_OAUTH_ENABLED": fmt.Sprint(oauthOn),
			"GOCLAW_MCP_WORKSPACE_ENABLED":    fmt.Sprint(workspaceOn),
		})
		t.Run(fmt.Sprintf("public=%t,oauth=%t,workspace=%t", publicOn, oauthOn, workspaceOn), func(t *testing.T) {
			client := in.Client().For(t)
			browser := client.With("Accept", "text/html")
			withToken := pick(oauthOn, 200, 401)
			for _, row := range []struct {
				what     string
				got      *harness.Response
				served   bool
				status   int    // if served; otherwise a JSON 404
				document string // named by the challenge while OAuth is on
			}{
				{"/mcp/server", client.Post(public, nil), publicOn, 401, wellKnown + public},
				{"GET /mcp/server", browser.Get(public), publicOn, 401, wellKnown + public},
				{"/mcp/server, its key", listTools(client, public, publicKey), publicOn, 200, ""},
				{"/mcp/server, its token", listTools(client, public, publicToken), publicOn, withToken, ""},
				{"/mcp/server, the other's key", listTools(client, public, workspaceKey), publicOn, 401, wellKnown + public},
				{"/mcp/server, the other's token", listTools(client, public, workspaceToken), publicOn, 401, wellKnown + public},

				{"/mcp", client.Post("/mcp", nil), publicOn, 401, ""},
				{"/mcp, its key", listTools(client, "/mcp", publicKey), publicOn, 200, ""},
				{"/mcp, its token", listTools(client, "/mcp", publicToken), publicOn, withToken, ""},
				{"/mcp, the other's token", listTools(client, "/mcp", workspaceToken), publicOn, 401, ""},
				{"/mcp, a browser", browser.Get("/mcp"), true, 200, ""},

				{"/mcp/workspace", client.Post(workspace, nil), workspaceOn, 401, workspaceDocument},
				{"/mcp/workspace, its key", listTools(client, workspace, workspaceKey), workspaceOn, 200, ""},
				{"/mcp/workspace, its token", listTools(client, workspace, workspaceToken), workspaceOn, withToken, ""},
				{"/mcp/workspace, the other's key", listTools(client, workspace, publicKey), workspaceOn, 401, workspaceDocument},
				{"/mcp/workspace, the other's token", listTools(client, workspace, publicToken), workspaceOn, 401, workspaceDocument},

				{"/mcp/bridge", client.As(in.Token).Post("/mcp/bridge", nil), false, 0, ""},

				{"the public document", client.Get(wellKnown + public), publicOn && oauthOn, 200, ""},
				{"the workspace document", client.Get(workspaceDocument), workspaceOn && oauthOn, 200, ""},
				{"a document at the root", client.Get(wellKnown), false, 0, ""},
				{"a document for /mcp", client.Get(wellKnown + "/mcp"), false, 0, ""},
				{"a well-known workspace document", client.Get(wellKnown + workspace), false, 0, ""},
				{"a document below the public one", client.Get(wellKnown + public + "/x"), false, 0, ""},

				{"the server's metadata", client.Get("/.well-known/oauth-authorization-server"), oauthOn, 200, ""},
				{"/oauth/register", client.Post("/oauth/register", nil), oauthOn, 400, ""},
				{"/oauth/authorize", browser.Get("/oauth/authorize"), oauthOn, 400, ""},
				{"/oauth/token", client.Post("/oauth/token", nil), oauthOn, 400, ""},
				{"/oauth/revoke", client.Post("/oauth/revoke", nil), oauthOn, 400, ""},
				{"/oauth/sign-in", browser.Get("/oauth/sign-in"), oauthOn, 200, ""},
				{"/oauth/other", client.Get("/oauth/other"), false, 0, ""},

				{"/health", client.Get("/health"), true, 200, ""},
				{"/", client.Visitor().Visit("/"), true, 200, ""},
				{"/app/sign-in", browser.Get("/app/sign-in"), true, 200, ""},
				{"/v1", client.As(in.Token).Get("/v1/oauth/apps"), true, 200, ""},
				{"/v1, a public token", client.As(publicToken).Get("/v1/agents"), true, 401, ""},
				{"/v1, a token that would rotate", client.As(workspaceToken).Post("/v1/api-keys/self/rotate", nil), true, 401, ""},
			} {
				assert.Equal(t, row.what, row.got.Status, pick(row.served, row.status, http.StatusNotFound))
				assert.Equal(t, "the document named on "+row.what, documentOf(row.got), pick(row.served && oauthOn && row.document != "", in.URL+row.document, ""))
				if !row.served {
					assert.Contains(t, row.got.Header.Get("Content-Type"), "application/json")
				}
			}

			for endpoint, on := range map[string]bool{public: publicOn, workspace: workspaceOn} {
				if asked := app.Begin(params{"resource": in.URL + endpoint}); oauthOn {
					assert.Equal(t, "the error for "+endpoint, asked.Answer(person, "allow").Redirected().Query().Get("error"), pick(on, "", "invalid_target"))
				}
			}
		})
	}
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func TestSignInWorksWithTheConsoleOff(t *testing.T) {
	in, _ := start(t, nil)
	in.Restart(harness.Env{"DEWEE_GATEWAY_CONSOLE": "off"})
	person, flow := in.Visitor(), in.Client().RegisterApp("Editor").Begin(nil)
	person.Get("/app/sign-in").Want(http.StatusNotFound)
	assert.Contains(t, person.Visit(flow.Path).OK().Path, "/oauth/sign-in")
	person.PostForm("/oauth/sign-in", map[string][]string{"user_id": {ann}, "password": {harness.Password}, "next": {flow.Path}}).Shows("Connect Editor")
	wantEverywhere(t, in, flow.Exchange(flow.Allow(person), nil).Tokens().Access, http.StatusOK)

	// With the console off, no page links or redirects to the dashboard.
	assert.Equal(t, "the page after signing in", person.PostForm("/oauth/sign-in", map[string][]string{"user_id": {ann}, "password": {harness.Password}}).OK().Path, "/mcp")
	person.Visit("/oauth/authorize").Want(http.StatusBadRequest).Lacks("Back to the dashboard")
}
