package account

import (
	"cmp"
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// ErrClaimed means that the instance already has an owner.
var ErrClaimed = fault.Conflict("this instance already has an owner; sign in, or ask them for an invitation")

// Claim is a request to become the instance's first owner.
type Claim struct {
	// Proof is the gateway token, or the code from the link that CreateClaimLink returned.
	Proof                     access.Secret
	UserID, Password, Address string
}

// IsClaimed reports whether some workspace has an owner who can sign in.
func (s *Service) IsClaimed(ctx context.Context) (bool, error) { return isClaimed(ctx, s.db) }

func isClaimed(ctx context.Context, q db.Querier) (claimed bool, err error) {
	err = q.GetContext(ctx, &claimed, `
		SELECT EXISTS (SELECT 1 FROM login_members j JOIN members m ON m.tenant_id = j.tenant_id AND m.user_id = j.user_id WHERE m.role = $1)`,
		access.Owner)
	return claimed, err
}

// writeUnclaimed runs change as the operator in the default workspace, or fails with ErrClaimed.
func (s *Service) writeUnclaimed(ctx context.Context, change func(*db.Tx, access.Principal) error) error {
	tenantID, err := tenant.DefaultID(ctx, s.db)
	if err != nil {
		return err
	}
	operator := access.Operator(tenantID)
	return s.tenants.WriteAsAdmin(ctx, operator, func(tx *db.Tx) error {
		if claimed, err := isClaimed(ctx, tx); err != nil || claimed {
			return cmp.Or(err, ErrClaimed)
		}
		return change(tx, operator)
	})
}

// CreateClaimLink returns a link with which the first owner can claim the instance, and invalidates the
// previous claim link. `dewee up` prints the link when it starts.
func (s *Service) CreateClaimLink(ctx context.Context) (link Link, err error) {
	err = s.writeUnclaimed(ctx, func(tx *db.Tx, operator access.Principal) error {
		link, err = s.createLink(ctx, tx, operator, PurposeClaim, tenant.Member{Role: access.Owner})
		return err
	})
	return link, err
}

// Claim makes the first owner of the default workspace, and returns their session's secret.
func (s *Service) Claim(ctx context.Context, claim Claim) (secret access.Secret, err error) {
	if err := s.checkClaimProof(ctx, claim); err != nil {
		return "", err
	}
	userID, err := access.ParseUserID(claim.UserID)
	if err != nil {
		return "", err
	}
	hash, err := s.hasher.validateAndHash(ctx, userID, claim.Password)
	if err != nil {
		return "", err
	}
	err = s.writeUnclaimed(ctx, func(tx *db.Tx, operator access.Principal) error {
		if err := makeOwner(ctx, tx, operator, userID); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM login_links WHERE purpose = $1`, PurposeClaim); err != nil {
			return err
		}
		secret, err = createLogin(ctx, tx, access.SignedIn(operator.TenantID, userID, access.Owner), hash, "claiming the instance")
		return err
	})
	return secret, err
}

func (s *Service) checkClaimProof(ctx context.Context, claim Claim) error {
	guess := newAttempt(claim.Address, "\nclaim") // no user id contains a line break
	if _, err := guess.record(ctx, s.db, time.Now()); err != nil {
		return err
	}
	if !claim.Proof.Is(s.options.GatewayToken) {
		_, err := s.LookupLink(ctx, PurposeClaim, claim.Proof)
		if fault.Is(err, fault.KindNotFound) {
			return fault.New(fault.KindUnauthenticated, "wrong_token", "that is not this instance's gateway token, or its latest link")
		}
		if err != nil {
			return err
		}
	}
	return s.db.Write(ctx, func(tx *db.Tx) error { return guess.refund(ctx, tx) })
}

// makeOwner makes a person an owner, adding them if needed. An existing member keeps their keys and
// notes, but loses any login from an earlier invitation.
func makeOwner(ctx context.Context, tx *db.Tx, operator access.Principal, userID string) error {
	_, err := findLinkTarget(ctx, tx, operator, userID)
	if fault.Is(err, fault.KindNotFound) {
		_, err = tenant.InsertMember(ctx, tx, operator, tenant.NewMember{UserID: userID, Role: access.Owner})
		return err
	}
	if err != nil {
		return err
	}
	if _, err := detachLogins(ctx, tx, operator.TenantID, userID); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE members SET role = $1, version = version + 1 WHERE tenant_id = $2 AND user_id = $3`,
		access.Owner, operator.TenantID, userID); err != nil {
		return err
	}
	return audit.Record(ctx, tx, operator, "member.set_role", userID+" as "+string(access.Owner))
}
