package authserver

import (
	"cmp"
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// App is an active grant, which users know as a connected app.
type App struct {
	ID          string   `json:"id" db:"id"`
	Name        string   `json:"name" db:"name" doc:"What the app calls itself."`
	ClientID    string   `json:"client_id" db:"client_id"`
	Destination string   `json:"destination" db:"-" doc:"The host or app that the sign-in was sent to."`
	OwnerID     string   `json:"owner_id" db:"owner_id"`
	Resource    string   `json:"resource" db:"resource" doc:"The path of the one endpoint that takes its tokens."`
	Scopes      []string `json:"scopes" db:"-"`
	Prefix      string   `json:"prefix" db:"prefix" doc:"The start of its access tokens, by which traces name it."`
	CreatedAt   db.Time  `json:"created_at" db:"created_at"`
	RenewedAt   db.Time  `json:"renewed_at" db:"renewed_at" doc:"When it last got a token."`
	ExpiresAt   db.Time  `json:"expires_at" db:"expires_at" doc:"When it ends, unless it gets another."`
}

// Apps is a page of connected apps, newest first.
type Apps struct {
	Apps       []App  `json:"apps"`
	NextCursor string `json:"next_cursor,omitempty"`
}

type grantRow struct {
	App

	TenantID    string        `db:"tenant_id"`
	Granted     access.Scopes `db:"scopes"`
	RedirectURI string        `db:"redirect_uri"`
	Challenge   string        `db:"code_challenge"`
}

const (
	selectGrants = `
		SELECT k.id, k.tenant_id, k.name, k.client_id, k.owner_id, k.scopes, k.prefix, k.created_at, k.expires_at,
			g.resource, g.redirect_uri, g.code_challenge, g.renewed_at
		FROM oauth_grants g JOIN api_keys k ON k.id = g.key_id`
	// selectVisible selects the grants that a principal may see: $1 is the tenant, $2 "is an
	// admin", $3 the user.
	selectVisible = selectGrants + ` WHERE k.tenant_id = $1 AND ($2 OR k.owner_id = $3)`
)

func (g grantRow) toApp() App {
	g.Scopes, g.Destination = g.Granted.Names(), destination(g.RedirectURI)
	return g.App
}

// principal is the actor in the audit entries for what a client does with the grant's tokens.
func (g grantRow) principal() access.Principal {
	return access.Principal{TenantID: g.TenantID, UserID: g.OwnerID, KeyPrefix: g.Prefix}
}

// Apps lists connected apps: all of the tenant's for an admin, and otherwise the caller's own.
func (s *Service) Apps(ctx context.Context, p access.Principal, page db.Page) (list Apps, err error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return list, err
	}
	var rows []grantRow
	err = s.db.SelectContext(ctx, &rows, selectVisible+`
		AND g.renewed_at > 0 AND k.revoked_at = 0 AND k.expires_at > $4 AND k.id < $5 ORDER BY k.id DESC LIMIT $6`,
		p.TenantID, p.Scopes.Has(access.OperatorAdmin), p.UserID, db.Now(), page.Before(), page.QueryLimit())
	for _, row := range rows {
		list.Apps = append(list.Apps, row.toApp())
	}
	list.Apps, list.NextCursor = db.TrimPage(page, list.Apps, func(a App) string { return a.ID })
	return list, err
}

// Disconnect revokes the grant with the given id or prefix. Admins may revoke any grant, and members,
// including viewers, their own. A member whose role can write must use a credential that can write.
func (s *Service) Disconnect(ctx context.Context, p access.Principal, ref string) (App, error) {
	if err := cmp.Or(p.Require(access.OperatorRead|(p.Role.Scopes()&access.OperatorWrite)), text.Check("the app's id", ref)); err != nil {
		return App{}, err
	}
	var g grantRow
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		err := tx.GetContext(ctx, &g, selectVisible+` AND $4 IN (k.id, k.prefix)`, p.TenantID, p.Scopes.Has(access.OperatorAdmin), p.UserID, ref)
		if err != nil {
			return db.OrNotFound(err, "connected app not found")
		}
		return revokeGrant(ctx, tx, p, g.ID, "app.disconnect")
	})
	if err != nil {
		return App{}, err
	}
	return g.toApp(), nil
}

// Backup marks dynamically registered clients as Automatic. Anyone can register one, so they must not stop an
// instance from counting as empty for a restore.
var Backup = db.BackupRules{Automatic: db.Rows{"oauth_clients": "tenant_id = ''"}}

// Holding returns the tenant.Holding that revokes a member's grants when the member is removed.
func Holding() tenant.Holding {
	return apikey.NewHolding("connected_apps", `client_id <> '' AND expires_at > $3`)
}
