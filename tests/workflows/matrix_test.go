package workflows

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// A grade is how much of the public endpoint a credential reaches.
type grade int

const (
	refused grade = iota
	reads
	writes
	nobody // no credential has it
)

// An operation is a tool, or one action of a tool, and the least grade that reaches it.
type operation struct {
	name      string
	needs     grade
	arguments object
	want      string // in its result
}

// operations returns operations that may each be called once. slug names a workflow that does not exist yet.
func operations(slug, runID string) []operation {
	runStatus := `"slug":"known"`
	if runID == "" {
		runID, runStatus = "none", "run not found"
	}
	return []operation{
		{"memory_search", reads, object{"query": "tides"}, "tides.md"},
		{"memory_get", reads, object{"path": "tides.md"}, "twice a day"},
		{"skill_search", reads, object{"query": "incident review"}, "skill://"},
		{"web_search", reads, object{"query": "tides"}, "About tides"},
		{"workflow.list", reads, object{}, `"workflows":[{`},
		{"workflow.get", reads, object{"slug": "known"}, `"definition"`},
		{"workflow.validate", reads, object{"definition": chain()}, `"valid":true`},
		{"workflow.node_types", reads, object{}, `"example"`},
		{"workflow.runs", reads, object{}, `"runs":[`},
		{"workflow.run_status", reads, object{"run_id": runID}, runStatus},
		{"workflow.draft", writes, object{"slug": slug, "definition": chain()}, `"version":1`},
		{"workflow.update_draft", writes, object{"slug": slug, "definition": chain(searchNode("more")), "expected_version": 1}, `"version":2`},
		{"workflow.dry_run", nobody, object{"slug": "known"}, ""},
		{"workflow.request_publish", nobody, object{"slug": slug}, ""},
		{"workflow.publish", nobody, object{"slug": slug, "expected_version": 2}, ""},
		{"workflow.run", nobody, object{"slug": "known"}, ""},
		{"workflow.approve", nobody, object{"run_id": runID}, ""},
		{"workflow.delete", nobody, object{"slug": "known"}, ""},
		{"memory_write", nobody, object{"scope": "shared", "path": "new.md", "content": "New."}, ""},
		{"sessions_list", nobody, object{}, ""},
		{"exec", nobody, object{}, ""},
	}
}

func TestEveryCredentialListsAndCallsExactlyWhatItMay(t *testing.T) {
	t.Parallel()
	const serverToken = "a-server-token-of-at-least-32-characters"
	in := harness.Start(t, harness.Options{Env: harness.RaisedLimits().With(harness.StartSearXNG(t).Env).With(harness.Env{
		"GOCLAW_MCP_SERVER_TOKEN": serverToken, "GOCLAW_MCP_SERVER_TENANT_ID": "default", "GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE": "1000",
	})})
	operator := in.Operator()
	operator.PutDocument("default", harness.Document{Path: "tides.md", Content: "The tides turn twice a day."})
	in.CLI("skills", "upload", filepath.Join(harness.Root(), "examples", "skills")).MustRun(t)
	publish(operator, "known", chain())

	key := func(owner string, scopes ...string) string { return operator.CreateKey(owner, scopes...).Secret }
	workspaceScopes := []string{"workspace.read", "workspace.memory", "workspace.configure"}
	everything := key(alice, append(workspaceScopes, operatorAdmin, toolsWrite)...)
	demoted, removed := key(bob, toolsWrite, operatorWrite), key(carol, toolsWrite)
	alicesRun, bobsRun := start(in.Client().As(everything), "known", nil), start(in.Client().As(demoted), "known", nil)
	operator.Do(http.MethodPatch, "/v1/members/"+bob, object{"role": "viewer"}).OK()
	operator.Do(http.MethodDelete, "/v1/members/"+carol, nil).OK()
	var expired, ownerless harness.Key
	operator.Post("/v1/api-keys", object{"name": "brief", "owner_id": alice, "scopes": []string{toolsWrite}, "expires_in": 1}).OK().Decode(&expired)
	operator.Post("/v1/api-keys", object{"name": "nobody's", "scopes": []string{operatorAdmin}}).OK().Decode(&ownerless)
	revoked := operator.CreateKey(alice, toolsWrite)
	operator.Revoke(revoked)
	harness.Eventually(t, "the key expires", func() bool {
		return in.Client().As(expired.Secret).MCP(harness.Era2026).Do("tools/list", nil).Status != http.StatusOK
	})

	for number, credential := range []struct {
		name, token string
		grade       grade
		ownRun      string
	}{
		{"none", "", refused, ""},
		{"never a key", "goclaw_" + strings.Repeat("0", 32), refused, ""},
		{"the gateway token", in.Token, refused, ""},
		{"operator.read", key(alice, "operator.read"), refused, alicesRun},
		{"operator.write", key(alice, operatorWrite), refused, alicesRun},
		{"operator.admin", key(alice, operatorAdmin), refused, alicesRun},
		{"operator.admin with no owner", ownerless.Secret, refused, ""},
		{"the workspace scopes", key(alice, workspaceScopes...), refused, alicesRun},
		{"revoked", revoked.Secret, refused, alicesRun},
		{"expired", expired.Secret, refused, alicesRun},
		{"a removed member's", removed, refused, ""},
		{"the server token", serverToken, reads, ""},
		{"mcp.tools.read", key(alice, toolsRead), reads, alicesRun},
		{"mcp.tools.read and operator.admin", key(alice, toolsRead, operatorAdmin), reads, alicesRun},
		{"mcp.tools.write, now a viewer's", demoted, reads, bobsRun},
		{"mcp.tools.write", key(alice, toolsWrite), writes, alicesRun},
		{"every scope", everything, writes, alicesRun},
	} {
		t.Run(credential.name, func(t *testing.T) {
			harness.InBothEras(t, func(t *testing.T, era harness.Era) {
				client := in.Client().For(t)
				if credential.token != "" {
					client = client.As(credential.token)
				}
				session := client.MCP(era)
				for _, session.Path = range []string{"/mcp/server", "/mcp"} {
					slug := fmt.Sprintf("new-%d-%s-%s", number, era, filepath.Base(session.Path))
					wantReach(t, session, credential.grade, operations(slug, credential.ownRun))
					created := operator.For(t).Get("/v1/workflows/"+slug).Status == http.StatusOK
					assert.Prints(t, "a draft was stored", created, fmt.Sprint(credential.grade == writes))
				}
			})
		})
	}
}

func wantReach(t *testing.T, session harness.MCP, held grade, all []operation) {
	t.Helper()
	var allowed []string
	for _, op := range all {
		answer := op.call(session)
		switch {
		case held == refused:
			answer.Want(http.StatusUnauthorized)
		case held >= op.needs:
			allowed = append(allowed, op.name)
			assert.Contains(t, answer.Tool().Text(), op.want)
		default:
			// A hidden operation gets the same response as one that does not exist.
			absent := op
			absent.name += "_absent"
			unknown := absent.call(session)
			assert.Prints(t, op.name, fmt.Sprint(answer.Status, answer.Body), fmt.Sprint(unknown.Status, strings.ReplaceAll(unknown.Body, "_absent", "")))
			wantRefused(t, op.name, answer)
		}
	}
	if list := session.Do("tools/list", nil); held == refused {
		list.Want(http.StatusUnauthorized)
	} else {
		assert.Prints(t, "listed", listed(list), fmt.Sprint(slices.Sorted(slices.Values(allowed))))
	}
}

func (op operation) call(session harness.MCP) *harness.Response {
	arguments := maps.Clone(op.arguments)
	tool, action, hasAction := strings.Cut(op.name, ".")
	if hasAction {
		arguments["action"] = action
	}
	return session.Call(tool, arguments)
}

// listed names the operations in an answer to tools/list, sorted.
func listed(answer *harness.Response) (names []string) {
	var list struct {
		Tools []struct {
			Name        string
			InputSchema struct {
				Properties struct{ Action struct{ Enum []string } }
			}
		}
	}
	answer.Result(&list)
	for _, tool := range list.Tools {
		actions := tool.InputSchema.Properties.Action.Enum
		if len(actions) == 0 {
			names = append(names, tool.Name)
		}
		for _, action := range actions {
			names = append(names, tool.Name+"."+action)
		}
	}
	slices.Sort(names)
	return names
}
