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
	PurposeClaim Purpose = "claim"
	PurposeJoin  Purpose = "join"
	PurposeReset Purpose = "reset"
)

// Path returns the path of the page that handles this kind of link. The page reads the "code" parameter.
func (p Purpose) Path() string { return "/app/" + string(p) }

func (p Purpose) lifetime() time.Duration {
	if p == PurposeJoin {
		return 7 * 24 * time.Hour
	}
	return 24 * time.Hour
}

var errInvalidLink = fault.New(fault.KindNotFound, "link_not_valid", "this link has been used, has expired or was replaced; ask for a new one")

// Link is a one-time URL for setting a member's password. Only a hash of its code is stored.
type Link struct {
	UserID    string      `json:"user_id"`
	Role      access.Role `json:"role"`
	URL       string      `json:"url" doc:"Works once. Give it to that person alone."`
	ExpiresAt db.Time     `json:"expires_at"`
}

// LinkInfo describes a valid link, for display to the person who opened it.
type LinkInfo struct {
	Workspace Workspace

	creator access.StoredIdentity
}

// createLink stores a new link for the member, replacing any link that they already have.
func (s *Service) createLink(ctx context.Context, tx *db.Tx, p access.Principal, purpose Purpose, member tenant.Member) (Link, error) {
	code := access.Secret(rand.Text())
	link := Link{
		UserID: member.UserID, Role: member.Role,
		URL: s.options.PublicURL + purpose.Path() + "?code=" + string(code), ExpiresAt: db.Now().Add(purpose.lifetime()),
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO login_links (tenant_id, user_id, hash, purpose, key_id, by_operator, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant_id, user_id) DO UPDATE SET hash = excluded.hash, purpose = excluded.purpose,
			key_id = excluded.key_id, by_operator = excluded.by_operator, expires_at = excluded.expires_at`,
		p.TenantID, member.UserID, code.Digest().String(), purpose, p.KeyID, p.Operator, link.ExpiresAt)
	return link, err
}

// LookupLink returns the details of a valid link, without redeeming it.
func (s *Service) LookupLink(ctx context.Context, purpose Purpose, code access.Secret) (LinkInfo, error) {
	var info LinkInfo
	workspace := &info.Workspace
	err := s.db.QueryRowxContext(ctx, `
		SELECT t.id, t.slug, t.name, l.user_id, COALESCE(m.role, ''), l.key_id, l.by_operator
		FROM login_links l
		JOIN tenants t ON t.id = l.tenant_id
		LEFT JOIN members m ON m.tenant_id = l.tenant_id AND m.user_id = l.user_id
		WHERE l.hash = $1 AND l.purpose = $2 AND l.expires_at > $3`, code.Digest().String(), purpose, db.Now()).
		Scan(&workspace.ID, &workspace.Slug, &workspace.Name, &workspace.UserID, &workspace.Role, &info.creator.KeyID, &info.creator.Operator)
	if errors.Is(err, sql.ErrNoRows) {
		return LinkInfo{}, errInvalidLink
	}
	info.creator.TenantID = workspace.ID
	return info, err
}

// hashLinkPassword looks up a link, and hashes the chosen password only if the link is valid.
func (s *Service) hashLinkPassword(ctx context.Context, purpose Purpose, code access.Secret, password string) (info LinkInfo, hash string, err error) {
	if info, err = s.LookupLink(ctx, purpose, code); err == nil {
		hash, err = s.hasher.validateAndHash(ctx, info.Workspace.UserID, password)
	}
	return info, hash, err
}

// redeemLink deletes a link, and returns its creator with their current rights. The caller must
// repeat for that principal every check that was made when the link was created.
func redeemLink(ctx context.Context, tx *db.Tx, info LinkInfo, code access.Secret) (access.Principal, error) {
	if err := tenant.Lock(ctx, tx, info.Workspace.ID); err != nil {
		return access.Principal{}, err
	}
	deleted, err := tx.ExecCount(ctx, `DELETE FROM login_links WHERE hash = $1`, code.Digest().String())
	if err != nil {
		return access.Principal{}, err
	}
	creator, err := access.ReauthenticatePrincipal(ctx, tx, info.creator)
	if _, refused := errors.AsType[*access.Refusal](err); refused || deleted == 0 {
		return access.Principal{}, errInvalidLink
	}
	return creator, err
}

// linkCreatorError rewrites a "forbidden" error about a link's creator for the person who opened the link.
func linkCreatorError(err error) error {
	if fault.Is(err, fault.KindForbidden) {
		return fault.Forbidden("whoever made this link may no longer do so; ask for a new one")
	}
	return err
}

// findLinkTarget returns the member if p may create a link for them. Anyone who has the link can
// become that member, so p's role must be at least as high as the member's.
func findLinkTarget(ctx context.Context, tx *db.Tx, p access.Principal, userID string) (tenant.Member, error) {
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

// checkNoPrivateData stops an admin from creating a link that they could use to read a member's
// private data. That includes data which the member would store later, after signing in through OIDC.
func (s *Service) checkNoPrivateData(ctx context.Context, tx *db.Tx, purpose Purpose, tenantID, userID string) error {
	methods, err := s.signInMethods(ctx, tx, tenantID, userID)
	if err != nil {
		return err
	}
	if methods[userID].OIDC {
		return gatewayTokenError(ctx, tx, purpose, tenantID, userID, "signs in through the identity provider")
	}
	private, err := s.tenants.HasPersonalData(ctx, tx, tenantID, userID)
	if private {
		return gatewayTokenError(ctx, tx, purpose, tenantID, userID, "has personal data here")
	}
	return err
}

// gatewayTokenError tells an admin that only the operator may create this link, and with which command.
func gatewayTokenError(ctx context.Context, tx *db.Tx, purpose Purpose, tenantID, userID, reason string) error {
	var slug string
	if err := tx.GetContext(ctx, &slug, `SELECT slug FROM tenants WHERE id = $1`, tenantID); err != nil {
		return err
	}
	verb := "invite"
	if purpose == PurposeReset {
		verb = "reset-link"
	}
	command := []string{"dewee", "members", verb, userID, "--tenant", slug}
	if strings.HasPrefix(userID, "-") { // it would be read as a flag
		command = []string{"dewee", "members", verb, "--tenant", slug, "--", userID}
	}
	return fault.Forbidden("%q %s, so only the gateway token makes this link; ask whoever runs this instance to run `%s`",
		userID, reason, shellescape.QuoteCommand(command))
}

// redactTracesOnRedeem deletes the error texts from a member's traces if an admin created the link, since
// that admin may be the one redeeming it. Error texts alone are too minor a reason to refuse the link.
func redactTracesOnRedeem(ctx context.Context, tx *db.Tx, creator access.Principal, userID string) error {
	if creator.CanSee(userID) {
		return nil
	}
	return trace.RedactUser(ctx, tx, creator.TenantID, userID)
}
