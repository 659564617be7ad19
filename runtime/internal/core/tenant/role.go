package tenant

import (
	"context"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

// MemberChange gives a member another role.
type MemberChange struct {
	db.Precondition

	Role access.Role `json:"role" enum:"viewer,member,admin,owner"`
}

// UpdateMember changes a member's role. The new role applies to their keys from the next request.
func (s *Service) UpdateMember(ctx context.Context, p access.Principal, userID string, change MemberChange) (member Member, err error) {
	err = s.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		before, err := FindMember(ctx, tx, p, userID)
		if err != nil {
			return err
		}
		member = before
		member.Role, member.Version = change.Role, change.Version(before.Version, before.Version+1)
		if err := checkRole(p, member); err != nil {
			return err
		}
		if err := change.Check(tx, before.UserID, before.Version); err != nil {
			return err
		}
		if err := s.changeRole(ctx, tx, p, before, change.Role); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "member.set_role", member.UserID+" as "+string(change.Role))
	})
	return member, err
}

// changeRole sets a member's role. An empty role removes the member.
func (s *Service) changeRole(ctx context.Context, tx *db.Tx, p access.Principal, member Member, role access.Role) error {
	if !p.Role.AtLeast(member.Role) {
		return fault.Forbidden("only an owner changes or removes an owner")
	}
	// The operator may remove the last owner, because the gateway token can always add a new one.
	if member.Role == access.Owner && role != access.Owner && !p.Operator {
		if err := s.checkOtherOwner(ctx, tx, p, member.UserID); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `UPDATE members SET role = $1, version = version + 1 WHERE tenant_id = $2 AND user_id = $3`,
		role, p.TenantID, member.UserID)
	return err
}

// checkOtherOwner fails unless an owner other than leaving can manage the workspace. A pending
// invitation does not count, because its link stops working when its creator loses the owner role.
func (s *Service) checkOtherOwner(ctx context.Context, tx *db.Tx, p access.Principal, leaving string) error {
	var others []string
	err := tx.SelectContext(ctx, &others, `SELECT user_id FROM members WHERE tenant_id = $1 AND role = $2 AND user_id <> $3 ORDER BY user_id`,
		p.TenantID, access.Owner, leaving)
	if err != nil || slices.Contains(others, p.UserID) {
		return err
	}
	if len(others) == 0 {
		return fault.Conflict("%q is the last owner; make someone else an owner first", leaving)
	}
	for _, other := range others {
		if can, err := s.canAdminister(ctx, tx, p.TenantID, other); err != nil || can {
			return err
		}
	}
	return fault.Conflict("%q is the last owner who has joined; wait until %q has signed in, or has a key with the scope %s",
		leaving, others[0], access.OperatorAdmin)
}

// checkRole validates the member's role and kind, and checks that p may assign that role.
func checkRole(p access.Principal, member Member) error {
	switch {
	case !member.Role.Valid():
		return fault.Invalid("role must be viewer, member, admin or owner")
	case member.Kind != Person && member.Kind != ServiceAccount:
		return fault.Invalid("kind must be person or service")
	case member.Kind == ServiceAccount && member.Role == access.Owner:
		return fault.Invalid("a service cannot be an owner, because any admin may make its keys")
	case !p.Role.AtLeast(member.Role):
		return fault.Forbidden("only an owner makes an owner")
	}
	return nil
}
