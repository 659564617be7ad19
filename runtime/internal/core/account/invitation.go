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
	// ExpectedVersion stops a renewed invitation from re-adding a member who has since been removed.
	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"0" doc:"Refuse with 409 unless the member is at this version. 0: unless they are new."`
}

// Invite returns an invitation link for a person, and adds them as a member if they are not one yet.
func (s *Service) Invite(ctx context.Context, p access.Principal, req Invitation) (link Link, err error) {
	err = s.tenants.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		member, err := req.findOrAddMember(ctx, tx, p)
		if err != nil {
			return err
		}
		if cmp.Or(req.Role, member.Role) != member.Role {
			return fault.Conflict("%q is already a member with the role %s; invite them with that role, or change it first", member.UserID, member.Role)
		}
		if err := s.checkInvite(ctx, tx, p, member.UserID); err != nil {
			return err
		}
		if link, err = s.createLink(ctx, tx, p, PurposeJoin, member); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "login.invite", member.UserID)
	})
	return link, err
}

func (i Invitation) findOrAddMember(ctx context.Context, tx *db.Tx, p access.Principal) (tenant.Member, error) {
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

func (s *Service) checkInvite(ctx context.Context, tx *db.Tx, p access.Principal, userID string) error {
	if _, err := findLinkTarget(ctx, tx, p, userID); err != nil {
		return err
	}
	methods, err := s.signInMethods(ctx, tx, p.TenantID, userID)
	switch {
	case err != nil:
		return err
	case methods[userID].Password:
		return fault.Conflict("%q already has a password; if it is lost, make a reset link", userID)
	case p.CanSee(userID):
		return nil
	}
	if err := s.checkNoPrivateData(ctx, tx, PurposeJoin, p.TenantID, userID); err != nil {
		return err
	}
	// An admin could accept the invitation, and a member who only uses keys would never notice.
	inUse, err := s.tenants.HasCredentials(ctx, tx, p.TenantID, userID)
	if inUse {
		return gatewayTokenError(ctx, tx, PurposeJoin, p.TenantID, userID, "already uses a key here")
	}
	return err
}

// AcceptInvitation redeems an invitation, creates a login with the password, and returns a new session's secret.
func (s *Service) AcceptInvitation(ctx context.Context, code access.Secret, password string) (secret access.Secret, err error) {
	info, hash, err := s.hashLinkPassword(ctx, PurposeJoin, code, password)
	if err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.redeemInvitation(ctx, tx, info, code); err != nil {
			return err
		}
		secret, err = createLogin(ctx, tx, info.Workspace.Principal(), hash, "invitation")
		return err
	})
	return secret, err
}

// AcceptWithSession redeems an invitation by attaching the session's existing login to the invited member.
func (s *Service) AcceptWithSession(ctx context.Context, session Session, code access.Secret) error {
	info, err := s.LookupLink(ctx, PurposeJoin, code)
	if err != nil {
		return err
	}
	if session.Name != info.Workspace.UserID {
		return fault.Forbidden("this invitation is for %s", info.Workspace.UserID)
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.redeemInvitation(ctx, tx, info, code); err != nil {
			return err
		}
		if err := lockSession(ctx, tx, session); err != nil {
			return err
		}
		return attachLogin(ctx, tx, session.LoginID, info.Workspace.Principal(), "invitation")
	})
}

func (s *Service) redeemInvitation(ctx context.Context, tx *db.Tx, info LinkInfo, code access.Secret) error {
	creator, err := redeemLink(ctx, tx, info, code)
	if err != nil {
		return err
	}
	if err := s.checkInvite(ctx, tx, creator, info.Workspace.UserID); err != nil {
		return linkCreatorError(err)
	}
	return redactTracesOnRedeem(ctx, tx, creator, info.Workspace.UserID)
}

// createLogin creates a password login for a member, and returns the secret of its first session.
func createLogin(ctx context.Context, tx *db.Tx, member access.Principal, passwordHash, how string) (access.Secret, error) {
	loginID := db.NewID()
	if _, err := tx.ExecContext(ctx, `INSERT INTO logins (id, name, password_hash, issuer, created_at) VALUES ($1, $2, $3, '', $4)`,
		loginID, member.UserID, passwordHash, db.Now()); err != nil {
		return "", err
	}
	if err := attachLogin(ctx, tx, loginID, member, how); err != nil {
		return "", err
	}
	return startSession(ctx, tx, loginID)
}

// SignInMethods lists the ways in which a member can sign in.
type SignInMethods struct {
	Password, OIDC bool
	// Invited is set while the member has a pending invitation.
	Invited bool
}

// SignInMethods returns the sign-in methods of the tenant's members, by user id.
func (s *Service) SignInMethods(ctx context.Context, p access.Principal) (map[string]SignInMethods, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return nil, err
	}
	return s.signInMethods(ctx, s.db, p.TenantID, "")
}

// signInMethods loads the methods of one member, or of every member if userID is empty.
func (s *Service) signInMethods(ctx context.Context, q db.Querier, tenantID, userID string) (map[string]SignInMethods, error) {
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
	methods := map[string]SignInMethods{}
	for _, row := range rows {
		method := methods[row.UserID]
		methods[row.UserID] = SignInMethods{
			Password: method.Password || row.Way == "password", OIDC: method.OIDC || row.Way == "oidc", Invited: method.Invited || row.Way == string(PurposeJoin),
		}
	}
	return methods, err
}
