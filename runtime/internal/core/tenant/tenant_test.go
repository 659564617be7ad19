package tenant_test

import (
	"context"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestRefusedChangesLeaveNoAuditEntry(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, tenants := t.Context(), tenant.New(database)
		operator := tenanttest.New(t, database, "a")
		owner := tenanttest.Member(t, database, operator, "owner", access.Owner)
		admin := tenanttest.Member(t, database, operator, "admin", access.Admin)
		member := tenanttest.Member(t, database, operator, "member", access.Member)
		tenanttest.Member(t, database, operator, "former", access.Member)
		if _, err := tenants.RemoveMember(ctx, admin, "former", tenant.RemovalOptions{}); err != nil {
			t.Fatal(err)
		}
		foreign := tenanttest.Caller(t, database, tenanttest.New(t, database, "b")).Agent.ID

		for name, c := range map[string]struct {
			err  error
			want fault.Kind
		}{
			"an owner makes a tenant":        {assert.ErrorOf(tenants.Create(ctx, owner, tenant.NewTenant{Slug: "c"})), fault.KindForbidden},
			"a slug is taken":                {assert.ErrorOf(tenants.Create(ctx, operator, tenant.NewTenant{Slug: "a"})), fault.KindConflict},
			"a slug is another's id":         {assert.ErrorOf(tenants.Create(ctx, operator, tenant.NewTenant{Slug: operator.TenantID})), fault.KindInvalid},
			"a member adds an agent":         {assert.ErrorOf(tenants.CreateAgent(ctx, member, tenant.NewAgent{Key: "x"})), fault.KindForbidden},
			"an agent key is taken":          {assert.ErrorOf(tenants.CreateAgent(ctx, admin, tenant.NewAgent{Key: "default"})), fault.KindConflict},
			"another tenant's agent":         {assert.ErrorOf(tenants.ArchiveAgent(ctx, admin, foreign)), fault.KindNotFound},
			"an admin makes an owner":        {assert.ErrorOf(tenants.UpdateMember(ctx, admin, "admin", tenant.MemberChange{Role: access.Owner})), fault.KindForbidden},
			"an admin removes an owner":      {assert.ErrorOf(tenants.RemoveMember(ctx, admin, "owner", tenant.RemovalOptions{})), fault.KindForbidden},
			"the last owner steps down":      {assert.ErrorOf(tenants.UpdateMember(ctx, owner, "owner", tenant.MemberChange{Role: access.Admin})), fault.KindConflict},
			"a member again, in other case":  {assert.ErrorOf(tenants.AddMember(ctx, admin, tenant.NewMember{UserID: " Member"})), fault.KindConflict},
			"a former person, as a service":  {assert.ErrorOf(tenants.AddMember(ctx, admin, tenant.NewMember{UserID: "former", Kind: tenant.ServiceAccount})), fault.KindConflict},
			"a future person, as a service":  {assert.ErrorOf(tenants.AddMember(ctx, admin, tenant.NewMember{UserID: "new@example.test", Kind: tenant.ServiceAccount})), fault.KindForbidden},
			"a service that owns the tenant": {assert.ErrorOf(tenants.AddMember(ctx, owner, tenant.NewMember{UserID: "ci", Kind: tenant.ServiceAccount, Role: access.Owner})), fault.KindInvalid},
		} {
			if !fault.Is(c.err, c.want) {
				t.Errorf("%s: got %v", name, c.err)
			}
		}
		log, err := audit.Read(ctx, database, admin, db.Page{})
		if err != nil || len(log.Entries) != 6 || log.Entries[0].Action != "member.remove" || log.Entries[0].Actor != "admin" {
			t.Errorf("audit: %+v, %v", log.Entries, err)
		}
	})
}

func TestPersonalDataIsDeletedOnlyWhenAskedFor(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator := tenanttest.New(t, database, "a")
		tenanttest.Member(t, database, operator, "member", access.Member)
		if err := database.Write(t.Context(), func(tx *db.Tx) error {
			return assert.ErrorOf(tx.ExecCount(t.Context(), `INSERT INTO instance VALUES ('member', 'a note'), ('newcomer', 'a welcome')`))
		}); err != nil {
			t.Fatal(err)
		}
		var deletions int
		tenants := tenant.New(database, tenant.Holding{Name: "notes", Personal: true,
			Count: func(ctx context.Context, tx *db.Tx, _, userID string) (int64, error) {
				return db.Count(ctx, tx, `instance WHERE name = $1`, userID)
			},
			End: func(ctx context.Context, tx *db.Tx, _, userID string) (int64, error) {
				deletions++
				return tx.ExecCount(ctx, `DELETE FROM instance WHERE name = $1`, userID)
			}})
		admin := tenanttest.Member(t, database, operator, "admin", access.Admin)
		if _, err := tenants.AddMember(t.Context(), admin, tenant.NewMember{UserID: "Newcomer", Kind: tenant.ServiceAccount}); !fault.Is(err, fault.KindConflict) {
			t.Errorf("an admin made a service of an id with personal data: %v", err)
		}
		if _, err := tenants.AddMember(t.Context(), admin, tenant.NewMember{UserID: "ci", Kind: tenant.ServiceAccount}); err != nil {
			t.Error(err)
		}
		for _, step := range []struct {
			options     tenant.RemovalOptions
			kept, ended int64
		}{
			{tenant.RemovalOptions{DryRun: true, DeleteData: true}, 0, 1},
			{tenant.RemovalOptions{}, 1, 0},
			{tenant.RemovalOptions{DeleteData: true}, 0, 1},
			{tenant.RemovalOptions{DeleteData: true}, 0, 0},
		} {
			got, err := tenants.RemoveMember(t.Context(), operator, "member", step.options)
			if err != nil || got.Kept["notes"] != step.kept || got.Ended["notes"] != step.ended {
				t.Fatalf("%+v: got %+v, %v", step, got, err)
			}
		}
		assert.Equal(t, "deletions run, where counts and dry runs must run none", deletions, 2)
	})
}
