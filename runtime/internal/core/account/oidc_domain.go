package account

import (
	"context"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const googleIssuer = "https://accounts.google.com"

func domainOf(address string) string {
	_, domain, _ := strings.Cut(address, "@")
	return domain
}

// checkHostedDomain refuses an address of a listed domain whose Google account that domain does not manage.
//
// Anyone who can read a mailbox for a moment can make a personal Google account with its
// address, and Google calls the address verified ever after. Only the hd claim says that the
// account is the company's. Gmail addresses are Google's own, and have no such claim.
// Another provider needs none, but one that it passes on from Google must match too.
func (s *Service) checkHostedDomain(address, hostedDomain string) error {
	settings, domain := s.options.OIDC, domainOf(address)
	required := settings.Issuer == googleIssuer && domain != "gmail.com"
	if !slices.Contains(settings.Domains, domain) || hostedDomain == "" && !required {
		return nil
	}
	if !slices.Contains(settings.Domains, strings.ToLower(hostedDomain)) {
		return fault.Forbidden("the Google account %s is not managed by %s; sign in with your work account, or ask an admin for an invitation", address, domain)
	}
	return nil
}

// admitByDomain adds a person of a listed domain as a member, unless they are or ever were one.
func (s *Service) admitByDomain(ctx context.Context, tx *db.Tx, address string) error {
	settings := s.options.OIDC
	if !slices.Contains(settings.Domains, domainOf(address)) {
		return nil
	}
	var tenantID string
	if err := tx.GetContext(ctx, &tenantID, `SELECT id FROM tenants WHERE $1 IN (id, slug)`, strings.ToLower(settings.Tenant)); err != nil {
		return db.OrNotFound(err, "GOCLAW_OIDC_TENANT_ID names no workspace; tell whoever runs this instance")
	}
	added, err := tx.Change(ctx, `INSERT INTO members (tenant_id, user_id, kind, role, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		tenantID, address, tenant.Person, settings.Role, db.Now())
	if err != nil || added == 0 {
		return err
	}
	return audit.Record(ctx, tx, access.SignedIn(tenantID, address, access.Role(settings.Role)), "member.add", address+" as "+settings.Role)
}
