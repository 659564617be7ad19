package account

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// Purpose is what a link does.
type Purpose string

// The purposes of a link.
const (
	ToClaim Purpose = "claim"
	ToJoin  Purpose = "join"
	ToReset Purpose = "reset"
)

// Path is the page that takes such a link's code, as the parameter "code".
func (p Purpose) Path() string { return "/app/" + string(p) }

func (p Purpose) lifetime() time.Duration {
	if p == ToJoin {
		return 7 * 24 * time.Hour
	}
	return 24 * time.Hour
}

var errDeadLink = fault.New(fault.KindNotFound, "link_not_valid", "this link has been used, has expired or was replaced; ask for a new one")

// Link lets its holder set a member's password, once. It cannot be read again.
type Link struct {
	UserID    string      `json:"user_id"`
	Role      access.Role `json:"role"`
	URL       string      `json:"url" doc:"Works once. Give it to that person alone."`
	ExpiresAt db.Time     `json:"expires_at"`
}

// Offer is what a link is for, to show to its holder.
type Offer struct {
	Workspace Workspace

	maker access.StoredIdentity
}

// issue replaces the member's link, if they have one.
func (s *Service) issue(ctx context.Context, tx *db.Tx, p access.Principal, purpose Purpose, member tenant.Member) (Link, error) {
	code := access.Secret(rand.Text())
	link := Link{
		UserID: member.UserID, Role: member.Role,
		URL: s.options.PublicURL + purpose.Path() + "?code=" + string(code), ExpiresAt: db.At(time.Now().Add(purpose.lifetime())),
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO login_links (tenant_id, user_id, hash, purpose, key_id, by_operator, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant_id, user_id) DO UPDATE SET hash = excluded.hash, purpose = excluded.purpose,
			key_id = excluded.key_id, by_operator = excluded.by_operator, expires_at = excluded.expires_at`,
		p.TenantID, member.UserID, code.Digest().String(), purpose, p.KeyID, p.Operator, link.ExpiresAt)
	return link, err
}

// Offer says what a link is for, without using it up.
func (s *Service) Offer(ctx context.Context, purpose Purpose, code access.Secret) (Offer, error) {
	var offer Offer
	to := &offer.Workspace
	err := s.db.QueryRowxContext(ctx, `
		SELECT t.id, t.slug, t.name, l.user_id, COALESCE(m.role, ''), l.key_id, l.by_operator
		FROM login_links l
		JOIN tenants t ON t.id = l.tenant_id
		LEFT JOIN members m ON m.tenant_id = l.tenant_id AND m.user_id = l.user_id
		WHERE l.hash = $1 AND l.purpose = $2 AND l.expires_at > $3`, code.Digest().String(), purpose, db.Now()).
		Scan(&to.ID, &to.Slug, &to.Name, &to.UserID, &to.Role, &offer.maker.KeyID, &offer.maker.Operator)
	if errors.Is(err, sql.ErrNoRows) {
		return Offer{}, errDeadLink
	}
	offer.maker.TenantID = to.ID
	return offer, err
}

// hashFor hashes the password that a link's holder chose. A dead link costs no hash.
func (s *Service) hashFor(ctx context.Context, purpose Purpose, code access.Secret, password string) (offer Offer, hash string, err error) {
	if offer, err = s.Offer(ctx, purpose, code); err == nil {
		hash, err = s.hasher.hashNew(ctx, offer.Workspace.UserID, password)
	}
	return offer, hash, err
}

// spend uses a link up, and returns its maker as they now stand. Whatever was
// checked when the link was made must be checked again with them.
func spend(ctx context.Context, tx *db.Tx, offer Offer, code access.Secret) (access.Principal, error) {
	if err := tenant.Lock(ctx, tx, offer.Workspace.ID); err != nil {
		return access.Principal{}, err
	}
	spent, err := tx.Change(ctx, `DELETE FROM login_links WHERE hash = $1`, code.Digest().String())
	if err != nil {
		return access.Principal{}, err
	}
	maker, err := access.ReauthenticatePrincipal(ctx, tx, offer.maker)
	if _, refused := errors.AsType[*access.Refusal](err); refused || spent == 0 {
		return access.Principal{}, errDeadLink
	}
	return maker, err
}

// lapsed words a refusal of a link's maker for its holder.
func lapsed(err error) error {
	if fault.Is(err, fault.KindForbidden) {
		return fault.Forbidden("whoever made this link may no longer do so; ask for a new one")
	}
	return err
}

// personFor returns a member for whom p may make a link. Whoever holds a link
// can become that member, so p must rank as high.
func personFor(ctx context.Context, tx *db.Tx, p access.Principal, userID string) (tenant.Member, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return tenant.Member{}, err
	}
	member, err := tenant.FindMember(ctx, tx, p, userID)
	switch {
	case err != nil:
		return member, err
	case member.Kind != tenant.Person:
		return member, fault.Invalid("%q is a service, which cannot sign in", member.UserID)
	case !p.Role.AtLeast(member.Role):
		return member, fault.Forbidden("only an owner makes a link for an owner")
	}
	return member, nil
}

// checkNothingPrivate refuses an admin a link that they could use themselves, to
// read what is the member's alone: now, or later, behind the member's other way in.
func (s *Service) checkNothingPrivate(ctx context.Context, tx *db.Tx, purpose Purpose, tenantID, userID string) error {
	ways, err := s.waysIn(ctx, tx, tenantID, userID)
	if err != nil {
		return err
	}
	if ways[userID].OIDC {
		return needsGatewayToken(ctx, tx, purpose, tenantID, userID, "signs in through the identity provider")
	}
	private, err := s.tenants.HasPersonalData(ctx, tx, tenantID, userID)
	if private {
		return needsGatewayToken(ctx, tx, purpose, tenantID, userID, "has personal data here")
	}
	return err
}

// needsGatewayToken refuses an admin a link, and gives the command by which the operator makes it.
func needsGatewayToken(ctx context.Context, tx *db.Tx, purpose Purpose, tenantID, userID, because string) error {
	var slug string
	if err := tx.GetContext(ctx, &slug, `SELECT slug FROM tenants WHERE id = $1`, tenantID); err != nil {
		return err
	}
	verb := "invite"
	if purpose == ToReset {
		verb = "reset-link"
	}
	command := []string{"dewee", "members", verb, userID, "--tenant", slug}
	if strings.HasPrefix(userID, "-") { // it would be read as a flag
		command = []string{"dewee", "members", verb, "--tenant", slug, "--", userID}
	}
	return fault.Forbidden("%q %s, so only the gateway token makes this link; ask whoever runs this instance to run `%s`",
		userID, because, shellescape.QuoteCommand(command))
}

// hideFromMaker deletes the error texts on a member's traces when a link that an admin made
// is used. They are too slight to refuse the link for, and the admin may be the one who uses it.
func hideFromMaker(ctx context.Context, tx *db.Tx, maker access.Principal, userID string) error {
	if maker.Sees(userID) {
		return nil
	}
	return trace.RedactUser(ctx, tx, maker.TenantID, userID)
}
