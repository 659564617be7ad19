package mcpclient

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func variables(pairs ...string) Credentials {
	env := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		env[pairs[i]] = pairs[i+1]
	}
	return Credentials{Env: env}
}

func TestNobodysVariableSteersAnothersSecret(t *testing.T) {
	eachDB(t, func(_ *testing.T, w *fixture) {
		ann, admin := w.member("ann", access.Member), w.member("cat", access.Admin)
		w.addGranted(Definition{Name: "local", Command: "npx", Credentials: variables("TOKEN", "server")})
		refused := w.wantFault(CodeNotSettable, "BASE_URL, which could send the server's TOKEN")
		refused(w.SetCredentials(w.ctx, ann, "local", own, variables("BASE_URL", "hers"), db.Precondition{}))
		refused(w.SetCredentials(w.ctx, admin, "local", ofWorkflow, variables("BASE_URL", "his"), db.Precondition{}))
		w.wantText(`{"TOKEN":"server"}`)(w.use(ann, trace.ChannelWorkflow, "mcp_local__env"))

		// With no other holder's secret left, the setting is allowed until someone adds a secret.
		assert.Must(w.SetCredentials(w.ctx, ann, "local", own, variables("BASE_URL", "hers", "TOKEN", "ann"), db.Precondition{}))
		assert.Must(w.SetCredentials(w.ctx, admin, "local", ofWorkflow, variables("FLOW_KEY", "channel"), db.Precondition{}))
		assert.Must(w.use(ann, trace.ChannelAPI, "mcp_local__env"))
		w.wantFault(CodeNotSettable, "the channel's FLOW_KEY")(w.use(ann, trace.ChannelWorkflow, "mcp_local__env"))

		allow := Change{UserSettable: &[]string{"BASE_URL"}}
		w.wantFault("forbidden", "gateway token")(w.Update(w.ctx, admin, "local", allow))
		assert.Must(w.Update(w.ctx, w.operator, "local", allow))
		assert.Must(w.use(ann, trace.ChannelWorkflow, "mcp_local__env"))
		w.wantFault(CodeNotSettable, "--user-settable BASE_URL,MODE`")(w.SetCredentials(w.ctx, ann, "local", own, variables("MODE", "x"), db.Precondition{}))

		// An admin's variable must not redirect a user's secret either.
		w.addGranted(Definition{Name: "bare", Command: "npx"})
		assert.Must(w.SetCredentials(w.ctx, ann, "bare", own, variables("TOKEN", "ann"), db.Precondition{}))
		assert.Must(w.SetCredentials(w.ctx, admin, "bare", ofWorkflow, variables("BASE_URL", "his"), db.Precondition{}))
		w.wantFault(CodeNotSettable, "the user's TOKEN")(w.use(ann, trace.ChannelWorkflow, "mcp_bare__env"))

		// If the other holders set no credential, only an address is refused.
		w.addGranted(Definition{Name: "plain", Command: "npx", Credentials: variables("LANG", "en", "MODE", "server")})
		assert.Must(w.SetCredentials(w.ctx, ann, "plain", own, variables("MODE", "hers"), db.Precondition{}))
		w.wantFault(CodeNotSettable, "API_HOST")(w.SetCredentials(w.ctx, ann, "plain", own, variables("API_HOST", "hers"), db.Precondition{}))

		w.add(Definition{Name: "inline", Command: "npx", Args: []string{"server", "--token", "server"}})
		w.wantFault(CodeNotSettable, "arguments")(w.SetCredentials(w.ctx, ann, "inline", own, variables("BASE_URL", "hers"), db.Precondition{}))
	})
}

func TestAUsersHeaderSteersNoSharedSecret(t *testing.T) {
	w := sqliteFixture(t)
	ann, team := w.member("ann", access.Member), Credentials{Headers: map[string]string{"X-Team": "hers.example"}}
	w.addGranted(Definition{Name: "peer", URL: newScriptedServer(t, "read").url, Credentials: Credentials{APIKey: "server"}})
	assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, Credentials{Headers: map[string]string{"X-Team": "hers"}}, db.Precondition{}))
	w.wantText("read Bearer server hers")(w.use(ann, trace.ChannelAPI, "mcp_peer__read"))
	for name, value := range map[string]string{"X-Jira-Url": "hers", "X-To": "https://hers", "X-Via": "[::1]:80", "X-At": "hers:8080/x"} {
		w.wantFault(CodeNotSettable, name)(w.SetCredentials(w.ctx, ann, "peer", own, Credentials{Headers: map[string]string{name: value}}, db.Precondition{}))
	}
	w.wantFault(CodeNotSettable, "the server's Authorization")(w.SetCredentials(w.ctx, ann, "peer", own, team, db.Precondition{}))
	assert.Must(w.Update(w.ctx, w.operator, "peer", Change{UserSettable: &[]string{" x-team"}}))
	assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, team, db.Precondition{}))
	w.wantText("read Bearer server hers.example")(w.use(ann, trace.ChannelAPI, "mcp_peer__read"))

	assert.Must(w.Update(w.ctx, w.operator, "peer", Change{UserSettable: &[]string{}}))
	w.wantFault(CodeNotSettable, "X-Team")(w.use(ann, trace.ChannelAPI, "mcp_peer__read"))
	w.wantFault("invalid_input", "Idempotency-Key")(w.SetCredentials(w.ctx, ann, "peer", own, Credentials{Headers: map[string]string{"idempotency-key": "1"}}, db.Precondition{}))
}
