package tool

import (
	"context"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestAToolLearnsWhoCallsOnlyIfItDeclaresAReason(t *testing.T) {
	const told, hidden, refused = "told", "hidden", "refused"
	exposure := Exposure{Workflow: access.OperatorRead}
	for _, row := range []struct {
		declared             Personal
		ordinary, impersonal string
	}{
		{Anonymous, hidden, hidden},
		{ActsAsUser, told, told},
		{ReadsPersonal, told, hidden},
		{NeedsPersonal, told, refused},
	} {
		var seen access.Principal
		run := func(_ context.Context, call *Call, in echo) (echo, error) {
			seen = call.Principal
			call.RecordPath("a.md", false)
			return in, nil
		}
		var registry Registry
		registry.Add(
			New(Spec{Name: "whole", Exposure: exposure, Personal: row.declared}, run),
			// An action does not inherit its tool's Personal declaration.
			New(Spec{Name: "acts", Personal: ActsAsUser, Actions: []Action{{Name: "look", Exposure: exposure, Personal: row.declared}}}, run),
		)
		for _, p := range []access.Principal{access.SignedIn("acme", "ann", access.Member), access.Operator("acme")} {
			for _, name := range []string{"whole", "acts"} {
				for impersonal, want := range map[bool]string{false: row.ordinary, true: row.impersonal} {
					seen = access.Principal{}
					call := &Call{Caller: access.Caller{Principal: p}, Surface: Workflow, Impersonal: impersonal}
					_, err := registry.Call(t.Context(), call, name, jsontext.Value(`{"action":"look"}`))
					if want == refused {
						assert.Equal(t, "refused before it ran", fault.Is(err, fault.KindForbidden) && seen.TenantID == "", true)
						continue
					}
					assert.NoError(t, err)
					assert.Equal(t, "it sees ann's data", seen.CanSee("ann"), want == told)
					assert.Equal(t, "it has the credential", seen.KeyID == p.KeyID, want == told)
					assert.Equal(t, "its workspace", seen.TenantID, "acme")
					assert.Equal(t, "the trace keeps its caller and paths", call.KeyID == p.KeyID && len(call.Paths) == 1, true)
				}
			}
		}
	}
}
