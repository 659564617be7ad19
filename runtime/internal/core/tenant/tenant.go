// Package tenant stores tenants (workspaces), their members and their agents. Every query takes its
// tenant from the principal, so a row of another tenant is reported as not found.
package tenant

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

const maxNameLength = 200

// Backup marks the rows that EnsureDefault creates, so that a new instance counts as empty and a backup can
// be restored into it. Editing one of those rows writes an audit entry, and that entry does stop a restore.
var Backup = db.BackupRules{Automatic: db.Rows{
	"tenants": "slug = '" + access.Default + "'",
	"agents":  "key = '" + access.Default + "'",
	"audit":   "action = 'tenant.create'",
}}

// Service manages tenants, members and agents.
type Service struct {
	db       *db.DB
	holdings []Holding
}

// New returns the service. holdings lists what the other features store for each member.
func New(database *db.DB, holdings ...Holding) *Service {
	return &Service{db: database, holdings: holdings}
}

// Tenant is a workspace.
type Tenant struct {
	ID        string  `json:"id" db:"id"`
	Slug      string  `json:"slug" db:"slug"`
	Name      string  `json:"name" db:"name"`
	CreatedAt db.Time `json:"created_at" db:"created_at"`
}

// NewTenant is a workspace to create.
type NewTenant struct {
	Slug string `json:"slug" doc:"Lower-case letters, digits, - and _."`
	Name string `json:"name,omitempty" doc:"The slug, if left out."`
}

// List is a page of workspaces.
type List struct {
	Tenants    []Tenant `json:"tenants"`
	NextCursor string   `json:"next_cursor,omitempty"`
}

// EnsureDefault creates the default tenant if it does not exist.
func (s *Service) EnsureDefault(ctx context.Context) error {
	_, err := s.Create(ctx, access.Operator(""), NewTenant{Slug: access.Default, Name: "Default"})
	if fault.Is(err, fault.KindConflict) {
		return nil
	}
	return err
}

// DefaultID returns the id of the default tenant.
func DefaultID(ctx context.Context, q db.Querier) (id string, err error) {
	err = q.GetContext(ctx, &id, `SELECT id FROM tenants WHERE slug = $1`, access.Default)
	return id, err
}

// Create adds a tenant and its default agent. Only the operator may call it.
func (s *Service) Create(ctx context.Context, p access.Principal, req NewTenant) (Tenant, error) {
	if !p.Operator {
		return Tenant{}, fault.Forbidden("only the gateway token creates workspaces")
	}
	created := Tenant{ID: db.NewID(), Slug: req.Slug, Name: cmp.Or(strings.TrimSpace(req.Name), req.Slug), CreatedAt: db.Now()}
	if err := cmp.Or(CheckSlugNotID("slug", created.Slug), text.CheckLine("name", created.Name, maxNameLength)); err != nil {
		return Tenant{}, err
	}
	return created, s.db.Write(ctx, func(tx *db.Tx) error {
		added, err := tx.ExecCount(ctx, `
			INSERT INTO tenants (id, slug, name, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			created.ID, created.Slug, created.Name, created.CreatedAt)
		if err != nil {
			return err
		}
		if added == 0 {
			return fault.Conflict("the workspace %q already exists", created.Slug)
		}
		if _, err := insertAgent(ctx, tx, created.ID, NewAgent{Key: access.Default, Name: "Default"}); err != nil {
			return err
		}
		return audit.Record(ctx, tx, access.Operator(created.ID), "tenant.create", created.Slug)
	})
}

// List returns every tenant to the operator. Any other caller gets only their own tenant.
func (s *Service) List(ctx context.Context, p access.Principal, page db.Page) (List, error) {
	var list List
	if err := p.Require(access.OperatorRead); err != nil {
		return list, err
	}
	err := s.db.SelectContext(ctx, &list.Tenants, `
		SELECT id, slug, name, created_at FROM tenants
		WHERE ($1 OR id = $2) AND slug > $3 ORDER BY slug LIMIT $4`,
		p.Operator, p.TenantID, page.Cursor, page.QueryLimit())
	list.Tenants, list.NextCursor = db.TrimPage(page, list.Tenants, func(t Tenant) string { return t.Slug })
	return list, err
}

// Lock locks the tenant's row until tx ends. Other transactions that call Lock wait, so a rule
// checked in tx still holds when tx commits.
func Lock(ctx context.Context, tx *db.Tx, tenantID string) error {
	_, err := tx.ExecContext(ctx, `UPDATE tenants SET name = name WHERE id = $1`, tenantID)
	return err
}

// Write runs change in a transaction that locks the tenant first.
func Write(ctx context.Context, database *db.DB, tenantID string, change func(*db.Tx) error) error {
	return database.Write(ctx, func(tx *db.Tx) error {
		if err := Lock(ctx, tx, tenantID); err != nil {
			return err
		}
		return change(tx)
	})
}

// WriteAsAdmin checks that p has the admin scope, and then calls Write for p's tenant.
func (s *Service) WriteAsAdmin(ctx context.Context, p access.Principal, change func(*db.Tx) error) error {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return err
	}
	return Write(ctx, s.db, p.TenantID, change)
}

// CheckSlugNotID validates a tenant's slug, an agent's key or a similar name. Such a name is accepted
// wherever an id is, so it must not look like an id.
func CheckSlugNotID(field, handle string) error {
	if uuid.Validate(handle) == nil {
		return fault.Invalid("%s must not look like an id", field)
	}
	return text.CheckSlug(field, handle)
}
