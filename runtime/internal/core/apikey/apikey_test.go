package apikey_test

import (
	"errors"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
)

type workspace struct {
	*testing.T

	operator access.Principal
	keys     *apikey.Service
	tenants  *tenant.Service
	door     *access.Authenticator
}

func eachWorkspace(t *testing.T, test func(workspace)) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		door, err := access.NewAuthenticator(t.Context(), database, access.Tokens{})
		if err != nil {
			t.Fatal(err)
		}
		test(workspace{t, tenanttest.New(t, database, "a"), apikey.New(database), tenant.New(database, apikey.Holding()), door})
	})
}

func (w workspace) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// issue creates a key as the operator, and returns it with the principal that it authenticates.
func (w workspace) issue(owner string, expiresIn int64, scopes access.Scopes) (apikey.KeyWithSecret, access.Principal) {
	w.Helper()
	issued, err := w.keys.Create(w.Context(), w.operator, apikey.NewKey{Name: "k", OwnerID: owner, Scopes: scopes.Names(), ExpiresIn: expiresIn})
	w.must(err)
	caller, err := w.door.API(issued.Secret, "", "")
	w.must(err)
	return issued, caller.Principal
}

// refusal returns the reason why the public endpoint refuses the key, or "" if it accepts the key.
func (w workspace) refusal(secret access.Secret) string {
	w.Helper()
	_, err := w.door.PublicMCP(secret, "")
	if refusal, ok := errors.AsType[*access.Refusal](err); ok {
		return refusal.Reason
	}
	w.must(err)
	return ""
}

func TestNobodyObtainsMoreThanTheyHold(t *testing.T) {
	eachWorkspace(t, func(w workspace) {
		_, err := w.tenants.AddMember(w.Context(), w.operator, tenant.NewMember{UserID: "ci", Kind: tenant.ServiceAccount})
		w.must(err)
		_, admin := w.issue("admin", 0, access.OperatorAdmin)
		_, member := w.issue("member", 0, access.OperatorWrite|access.ToolsRead)
		_, reader := w.issue("member", 0, access.OperatorRead)
		_, expiring := w.issue("member", 60, access.OperatorWrite)
		_, ownerless := w.issue("", 0, access.OperatorAdmin)

		for name, c := range map[string]struct {
			caller    access.Principal
			owner     string
			scopes    access.Scopes
			expiresIn int64
			allowed   bool
		}{
			"a member, within their key":     {member, "member", access.ToolsRead, 0, true},
			"a member, beyond their key":     {member, "member", access.ToolsWrite, 0, false},
			"a member, for a service":        {member, "ci", access.ToolsRead, 0, false},
			"a read-only key":                {reader, "member", access.OperatorRead, 0, false},
			"an expiring key, for less time": {expiring, "member", access.OperatorRead, 30, true},
			"an expiring key, for more time": {expiring, "member", access.OperatorRead, 600, false},
			"an admin, for themselves":       {admin, "admin", access.ToolsWrite, 0, true},
			"an admin, for a service":        {admin, "ci", access.ToolsWrite, 0, true},
			"an admin, for another person":   {admin, "member", access.ToolsRead, 0, false},
			"a key without an owner, alike":  {ownerless, "", access.OperatorRead, 0, false},
		} {
			_, createErr := w.keys.Create(w.Context(), c.caller, apikey.NewKey{Name: "k", OwnerID: c.owner, Scopes: c.scopes.Names(), ExpiresIn: c.expiresIn})
			existing, _ := w.issue(c.owner, c.expiresIn, c.scopes)
			_, rotateErr := w.keys.Rotate(w.Context(), c.caller, existing.ID)
			for _, err := range []error{createErr, rotateErr} {
				if refused := fault.Is(err, fault.KindForbidden) || fault.Is(err, fault.KindNotFound); (err == nil) != c.allowed || refused == c.allowed {
					w.Errorf("%s: create: %v; rotate: %v", name, createErr, rotateErr)
				}
			}
		}
	})
}

func TestRotationKeepsTheKeyAndRevokesTheOldSecret(t *testing.T) {
	eachWorkspace(t, func(w workspace) {
		old, holder := w.issue("Member", 600, access.ToolsRead)
		rotated, err := w.keys.Rotate(w.Context(), holder, apikey.Self)
		w.must(err)
		if rotated.ID != old.ID || rotated.ExpiresAt != old.ExpiresAt || rotated.OwnerID != "member" || rotated.Prefix != rotated.Secret.Prefix() {
			w.Errorf("%+v became %+v", old.Key, rotated.Key)
		}
		if before, after := w.refusal(old.Secret), w.refusal(rotated.Secret); before != access.ReasonRevoked || after != "" {
			w.Errorf("old secret: %q; new: %q", before, after)
		}
		if _, err := w.keys.Rotate(w.Context(), holder, apikey.Self); !fault.Is(err, fault.KindConflict) {
			w.Errorf("a request admitted with the old secret rotated again: %v", err)
		}
	})
}

func TestAKeyFollowsItsOwner(t *testing.T) {
	eachWorkspace(t, func(w workspace) {
		key, _ := w.issue("member", 0, access.ToolsWrite)
		_, err := w.tenants.UpdateMember(w.Context(), w.operator, "member", tenant.MemberChange{Role: access.Viewer})
		w.must(err)
		if caller, err := w.door.PublicMCP(key.Secret, ""); err != nil || caller.Scopes != access.ToolsRead {
			w.Errorf("a viewer's key holds %s, %v", caller.Scopes, err)
		}
		for _, dryRun := range []bool{true, false} {
			removal, err := w.tenants.RemoveMember(w.Context(), w.operator, "MEMBER", tenant.RemovalOptions{DryRun: dryRun})
			if err != nil || removal.Ended["api_keys"] != 1 || (w.refusal(key.Secret) == "") != dryRun {
				w.Errorf("dry run %v: %+v, %v", dryRun, removal, err)
			}
		}
		w.issue("member", 0, access.ToolsRead)
		if got := w.refusal(key.Secret); got != access.ReasonRevoked {
			w.Errorf("after its owner came back, the old key is %q", got)
		}
	})
}
