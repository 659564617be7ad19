package upgrade

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

const (
	member       = "ann@example.test"
	sharedText   = "# Zebras\n\nZebras graze.\n\ttab \\N \\. 'single' \"double\" é 日本語 😀 sealed:v1:text\n"
	personalText = "Ann's zebras are called Stripe and Dash.\n"
	binaryAsset  = "\x00\xff\x89PNG\\x00"
	keyedServer  = harness.ServersPath + "/keyed"
	wikiServer   = harness.ServersPath + "/wiki"
)

// A team holds what an instance's users and clients keep outside it, such as keys, tokens and ids.
type team struct {
	URL, GatewayToken, EncryptionKey string

	MemberKey, RevokedKey, RetiredKey, RotatedKey, OtherKey string
	Session, Invitation                                     string
	App                                                     harness.App
	Tokens                                                  harness.Tokens
	Conversation, FinishedRun, WaitingRun                   string

	// Answers holds the responses of the release's API, by path.
	Answers map[string]any
}

func (team *team) secrets() harness.Env {
	return harness.Env{"GOCLAW_GATEWAY_TOKEN": team.GatewayToken, "GOCLAW_ENCRYPTION_KEY": team.EncryptionKey}
}

// settle uses every feature that stores something.
func settle(t *testing.T, in *harness.Instance) *team {
	t.Helper()
	team := new(team)
	team.addPeople(in)
	addNotes(t, in)
	team.addConversation(in)
	team.addWorkflow(t, in)
	addServers(t, in)

	search := object{"query": "zebras"}
	in.Client().As(team.MemberKey).MCP(harness.Era2026).Call("memory_search", search).Hits()
	in.Client().As(team.RevokedKey).MCP(harness.Era2026).Call("memory_search", search).Want(http.StatusUnauthorized)
	in.Operator().AwaitTraces("channel=mcp_public", 2)
	return team
}

func (team *team) addPeople(in *harness.Instance) {
	admin := in.Operator()
	team.App = in.Client().RegisterApp("Editor")
	first := team.App.Connect(in.Owner(), "/mcp/server", "mcp.tools.read")
	team.Tokens = team.App.Refresh(first.Refresh, nil).Tokens()
	admin.Post("/v1/oauth/clients", object{"name": "Portal", "redirect_uris": []string{"https://portal.example.test/back"}, "confidential": true}).OK()

	in.SignedIn(member, "member")
	signedIn := in.Client().With("Content-Type", "application/x-www-form-urlencoded").
		Post("/app/sign-in", url.Values{"user_id": {member}, "password": {harness.Password}}.Encode())
	for _, cookie := range (&http.Response{Header: signedIn.Header}).Cookies() {
		team.Session += cookie.Name + "=" + cookie.Value + "; "
	}
	in.Visitor().SignIn("stranger@example.test", "a wrong password")
	team.Invitation = admin.Invite("bob@example.test", "viewer")

	team.MemberKey = admin.CreateKey(member, "mcp.tools.read", "operator.write").Secret
	revoked, rotated := admin.ReadKey(), admin.ReadKey()
	admin.Revoke(revoked)
	team.RevokedKey, team.RetiredKey = revoked.Secret, rotated.Secret
	admin.Post("/v1/api-keys/"+rotated.ID+"/rotate", nil).OK().Decode(&rotated)
	team.RotatedKey = rotated.Secret
	admin.CreateTenant("other")
	team.OtherKey = admin.In("other").ReadKey().Secret
}

func addNotes(t *testing.T, in *harness.Instance) {
	t.Helper()
	admin := in.Operator()
	admin.PutDocument("default", harness.Document{Path: "zebra.md", Content: sharedText})
	admin.PutDocument("default", harness.Document{Path: "mine.md", Content: personalText, UserID: member})
	admin.PutDocument("default", harness.Document{Path: "deleted.md", Content: "Zebras were here."})
	admin.Do(http.MethodDelete, harness.DocumentPath("default", "deleted.md"), nil).OK()
	admin.In("other").PutDocument("default", harness.Document{Path: "okapi.md", Content: "Okapis are no zebras."})
	admin.CreateAgent("keeper")
	in.CLI("memory", "sync", testenv.WriteFiles(t, t.TempDir(), map[string]string{"rota.md": "Feed at six.\n"}), "--agent", "keeper", "--source", "handbook").MustRun(t)
	admin.Post("/v1/agents/"+admin.CreateAgent("retired").Key+"/archive", nil).OK()

	skill := testenv.WriteFiles(t, filepath.Join(t.TempDir(), "feeding"), map[string]string{
		"SKILL.md": "---\nname: feeding\ndescription: How to feed zebras.\n---\nHay.\n", "logo.png": binaryAsset, "empty.txt": "", "feed.sh": "#!/bin/sh\n",
	})
	assert.NoError(t, os.Chmod(filepath.Join(skill, "feed.sh"), 0o700))
	in.CLI("skills", "upload", skill).MustRun(t)
}

func (team *team) addConversation(in *harness.Instance) {
	admin := in.Operator()
	admin.Post("/v1/providers", object{"name": "local", "type": "openai", "base_url": servicesURL + "/v1", "api_key": providerKey}).OK()
	admin.Do(http.MethodPut, "/v1/default-models", object{"models": []string{"local/small"}}).OK()
	admin.Do(http.MethodPatch, "/v1/agents/default/behavior", object{"instructions": "Answer in few words."}).OK()
	var answer struct {
		SessionID string `json:"session_id"`
	}
	in.Client().As(team.MemberKey).Post("/v1/agents/default/turns", object{"message": "First words."}).OK().Decode(&answer)
	team.Conversation = answer.SessionID
}

// statusWorkflow replaces one document on every run, once an admin approves.
const statusWorkflow = `# Keeps the status page up to date.
name: Post a status
input:
  type: object
  required: [text]
  properties:
    text: {type: string}
nodes:
  - {id: start, type: start}
  - {id: review, type: approval, role: admin, allow_self: true, message: "Post this status?"}
  - id: save
    type: tool
    tool: memory_write
    arguments:
      mode: replace
      scope: shared
      path: status.md
      content: EDITION ${input.text}
  - {id: posted, type: end}
  - {id: declined, type: end}
edges:
  - {from: start, to: review}
  - {from: review, to: save, when: approved}
  - {from: review, to: declined, when: rejected}
  - {from: save, to: posted}
`

// addWorkflow leaves a finished run, a run of version 1 that waits, version 2 published, and a draft of version 3.
func (team *team) addWorkflow(t *testing.T, in *harness.Instance) {
	t.Helper()
	draft := func(command, edition string, flags ...string) {
		file := testenv.TempFile(t, strings.Replace(statusWorkflow, "EDITION", edition, 1))
		in.CLI(append([]string{"workflows", command, "status", file}, flags...)...).MustRun(t)
	}
	draft("draft", "First")
	in.Operator().Post("/v1/workflows/status/publish", object{"version": 1}).OK()
	team.FinishedRun = startRun(t, in, "calm")
	approve(t, in, team.FinishedRun, "First calm")
	team.WaitingRun = startRun(t, in, "windy")
	draft("update", "Second", "--expected-version", "1")
	in.Operator().Post("/v1/workflows/status/publish", object{"version": 2}).OK()
	draft("update", "Third", "--expected-version", "2")
}

func addServers(t *testing.T, in *harness.Instance) {
	t.Helper()
	admin := in.Operator()
	admin.Post(harness.ServersPath, object{"name": "keyed", "url": servicesURL + "/keyed?token=" + urlToken, "api_key": serverKey, "headers": object{"X-Team": "zoo"}}).OK()
	admin.CallExternal("keyed", "whoami", object{})
	admin.Do(http.MethodPut, keyedServer+"/context-credentials/workflow", object{"api_key": channelKey}).OK()
	admin.Do(http.MethodPut, keyedServer+"/user-credentials?user_id="+member, object{"api_key": memberKey}).OK()
	admin.Post(keyedServer+"/grants/agent", object{"agent_id": "default", "tool_deny": []string{"delete_*"}}).OK()
	admin.Post(keyedServer+"/grants/user", object{"user_id": member, "tool_allow": []string{"whoami"}}).OK()

	admin.Post(harness.ServersPath, object{"name": "locked", "url": servicesURL + "/wiki"}).OK()
	admin.Post(harness.ServersPath+"/locked/tools/whoami/call", object{}).Want(http.StatusConflict) // this stores its OAuth challenge

	admin.Post(harness.ServersPath, object{"name": "wiki", "url": servicesURL + "/wiki"}).OK()
	admin.Do(http.MethodPut, wikiServer+"/oauth/config", object{"registration_mode": "pre_registered", "client_id": "zoo", "client_secret": serverKey}).OK()
	beginSignIn := func() (state string) {
		var started struct {
			URL string `json:"authorization_url"`
		}
		admin.Post(wikiServer+"/oauth/start", nil).OK().Decode(&started)
		return assert.Must(url.Parse(started.URL)).Query().Get("state")
	}
	in.Client().Get("/v1/mcp/oauth/callback?code=any&state=" + beginSignIn()).OK()
	admin.CallExternal("wiki", "whoami", object{})
	beginSignIn() // a second one stays under way
}

// noteAnswers records the API's responses about everything that is stored.
func (team *team) noteAnswers(in *harness.Instance) {
	team.Answers = map[string]any{}
	for _, path := range []string{
		"/v1/tenants", "/v1/members", "/v1/api-keys", "/v1/oauth/apps", "/v1/oauth/clients", "/v1/audit?limit=1000", "/v1/traces",
		"/v1/agents", "/v1/agents/retired", "/v1/agents/default/behavior", "/v1/providers", "/v1/default-models",
		"/v1/agents/default/memory/documents", "/v1/agents/keeper/memory/documents", "/v1/skills", "/v1/skills/feeding",
		harness.DocumentPath("default", "zebra.md"), harness.DocumentPath("default", "mine.md") + "?user_id=" + member,
		"/v1/conversations/" + team.Conversation,
		"/v1/workflows", "/v1/workflows/status", "/v1/workflows/status/versions/1", "/v1/workflows/status/versions/2", "/v1/workflows/approvals",
		"/v1/workflows/runs/" + team.FinishedRun, "/v1/workflows/runs/" + team.WaitingRun, "/v1/traces/" + team.FinishedRun,
		harness.ServersPath, keyedServer + "/grants", wikiServer + "/oauth/config",
	} {
		var answer any
		in.Operator().Get(path).OK().Decode(&answer)
		team.Answers[path] = answer
	}
}
