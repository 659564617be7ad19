package account

import (
	"cmp"
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Invitation is a person to invite.
type Invitation struct {
	UserID string      `json:"user_id" doc:"Usually an email address, in any case."`
	Role   access.Role `json:"role,omitempty" enum:"viewer,member,admin,owner" doc:"For someone who is no member yet: member, if left out."`
	// ExpectedVersion keeps an invitation that is renewed from adding back someone who has been removed.
	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"0" doc:"Refuse with 409 unless the member is at this version. 0: unless they are new."`
}

// Invite makes the link by which a person joins. It adds them as a member, unless they are one.
func (s *Service) Invite(ctx context.Context, p access.Principal, wanted Invitation) (link Link, err error) {
	err = s.tenants.Administer(ctx, p, func(tx *db.Tx) error {
		member, err := wanted.member(ctx, tx, p)
		if err != nil {
			return err
		}
		if cmp.Or(wanted.Role, member.Role) != member.Role {
			return fault.Conflict("%q is already a member with the role %s; invite them with that role, or change it first", member.UserID, member.Role)
		}
		if err := s.mayInvite(ctx, tx, p, member.UserID); err != nil {
			return err
		}
		if link, err = s.issue(ctx, tx, p, ToJoin, member); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "login.invite", member.UserID)
	})
	return link, err
}

// member finds the member to invite, or adds them.
func (i Invitation) member(ctx context.Context, tx *db.Tx, p access.Principal) (tenant.Member, error) {
	member, err := tenant.FindMember(ctx, tx, p, i.UserID)
	isNew := fault.Is(err, fault.KindNotFound)
	if err != nil && !isNew {
		return member, err
	}
	if err := (db.Precondition{ExpectedVersion: i.ExpectedVersion}).Check(tx, i.UserID, member.Version); err != nil || !isNew {
		return member, err
	}
	return tenant.InsertMember(ctx, tx, p, tenant.NewMember{UserID: i.UserID, Role: i.Role})
}

func (s *Service) mayInvite(ctx context.Context, tx *db.Tx, p access.Principal, userID string) error {
	if _, err := personFor(ctx, tx, p, userID); err != nil {
		return err
	}
	ways, err := s.waysIn(ctx, tx, p.TenantID, userID)
	switch {
	case err != nil:
		return err
	case ways[userID].Password:
		return fault.Conflict("%q already has a password; if it is lost, make a reset link", userID)
	case p.Sees(userID):
		return nil
	}
	if err := s.checkNothingPrivate(ctx, tx, ToJoin, p.TenantID, userID); err != nil {
		return err
	}
	// They would go on using their keys, and never notice that an admin had accepted for them.
	inUse, err := s.tenants.HasCredentials(ctx, tx, p.TenantID, userID)
	if inUse {
		return needsGatewayToken(ctx, tx, ToJoin, p.TenantID, userID, "already uses a key here")
	}
	return err
}

// Accept makes a login for an invitation's holder, and returns its first session's secret.
func (s *Service) Accept(ctx context.Context, code access.Secret, password string) (secret access.Secret, err error) {
	offer, hash, err := s.hashFor(ctx, ToJoin, code, password)
	if err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.spendInvitation(ctx, tx, offer, code); err != nil {
			return err
		}
		secret, err = enrol(ctx, tx, offer.Workspace.Principal(), hash, "invitation")
		return err
	})
	return secret, err
}

// AcceptAs adds an invitation's workspace to the login that is signed in.
func (s *Service) AcceptAs(ctx context.Context, session Session, code access.Secret) error {
	offer, err := s.Offer(ctx, ToJoin, code)
	if err != nil {
		return err
	}
	if session.Name != offer.Workspace.UserID {
		return fault.Forbidden("this invitation is for %s", offer.Workspace.UserID)
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.spendInvitation(ctx, tx, offer, code); err != nil {
			return err
		}
		if err := holdSession(ctx, tx, session); err != nil {
			return err
		}
		return join(ctx, tx, session.LoginID, offer.Workspace.Principal(), "invitation")
	})
}

func (s *Service) spendInvitation(ctx context.Context, tx *db.Tx, offer Offer, code access.Secret) error {
	maker, err := spend(ctx, tx, offer, code)
	if err != nil {
		return err
	}
	if err := s.mayInvite(ctx, tx, maker, offer.Workspace.UserID); err != nil {
		return lapsed(err)
	}
	return hideFromMaker(ctx, tx, maker, offer.Workspace.UserID)
}

// enrol gives a member a new login, and signs it in.
func enrol(ctx context.Context, tx *db.Tx, member access.Principal, passwordHash, how string) (access.Secret, error) {
	loginID := db.NewID()
	if _, err := tx.ExecContext(ctx, `INSERT INTO logins (id, name, password_hash, issuer, created_at) VALUES ($1, $2, $3, '', $4)`,
		loginID, member.UserID, passwordHash, db.Now()); err != nil {
		return "", err
	}
	if err := join(ctx, tx, loginID, member, how); err != nil {
		return "", err
	}
	return startSession(ctx, tx, loginID)
}

// WayIn is how a member signs in, if they do.
type WayIn struct {
	Password, OIDC bool
	// Invited is set while an invitation waits.
	Invited bool
}

// WaysIn says how each of the tenant's members signs in, by user id.
func (s *Service) WaysIn(ctx context.Context, p access.Principal) (map[string]WayIn, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return nil, err
	}
	return s.waysIn(ctx, s.db, p.TenantID, "")
}

// waysIn reads one member's ways in or, for an empty id, every member's.
func (s *Service) waysIn(ctx context.Context, q db.Querier, tenantID, userID string) (map[string]WayIn, error) {
	var rows []struct {
		UserID string `db:"user_id"`
		Way    string `db:"way"`
	}
	err := q.SelectContext(ctx, &rows, `
		SELECT j.user_id, CASE WHEN l.issuer = '' THEN 'password' ELSE 'oidc' END AS way
		FROM login_members j JOIN logins l ON l.id = j.login_id
		WHERE j.tenant_id = $1 AND $2 IN ('', j.user_id) AND l.issuer IN ('', $3)
		UNION ALL
		SELECT user_id, purpose FROM login_links WHERE tenant_id = $1 AND $2 IN ('', user_id) AND expires_at > $4`,
		tenantID, userID, s.options.OIDC.Issuer, db.Now())
	ways := map[string]WayIn{}
	for _, row := range rows {
		way := ways[row.UserID]
		ways[row.UserID] = WayIn{
			Password: way.Password || row.Way == "password", OIDC: way.OIDC || row.Way == "oidc", Invited: way.Invited || row.Way == string(ToJoin),
		}
	}
	return ways, err
}
