// Package tenanttest makes tenants and callers for storage tests.
package tenanttest

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// New creates a tenant, and returns the operator's principal in it.
func New(tb testing.TB, database *db.DB, slug string) access.Principal {
	tb.Helper()
	created, err := tenant.New(database).Create(tb.Context(), access.Operator(""), tenant.NewTenant{Slug: slug})
	if err != nil {
		tb.Fatal(err)
	}
	return access.Operator(created.ID)
}

// Member adds a person to the operator's tenant, and returns their principal with all the role's scopes.
func Member(tb testing.TB, database *db.DB, operator access.Principal, userID string, role access.Role) access.Principal {
	tb.Helper()
	if _, err := tenant.New(database).AddMember(tb.Context(), operator, tenant.NewMember{UserID: userID, Role: role}); err != nil {
		tb.Fatal(err)
	}
	return access.Principal{TenantID: operator.TenantID, UserID: userID, Role: role, Scopes: role.Scopes()}
}

// Caller returns p as a caller of the default agent, with the current memory and skills versions.
func Caller(tb testing.TB, database *db.DB, p access.Principal) access.Caller {
	tb.Helper()
	caller := access.Caller{Principal: p}
	memory, skills := &caller.Agent.MemoryVersion, &caller.SkillsVersion
	err := database.QueryRowxContext(tb.Context(), `
		SELECT a.id, a.key, a.memory_version, a.memory_stamp, t.skills_version, t.skills_stamp FROM agents a JOIN tenants t ON t.id = a.tenant_id
		WHERE t.id = $1 AND a.key = $2`, p.TenantID, access.Default).
		Scan(&caller.Agent.ID, &caller.Agent.Key, &memory.Number, &memory.Stamp, &skills.Number, &skills.Stamp)
	if err != nil {
		tb.Fatal(err)
	}
	return caller
}
