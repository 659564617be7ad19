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

// ErrClaimed refuses a second claim.
var ErrClaimed = fault.Conflict("this instance already has an owner; sign in, or ask them for an invitation")

// Claim is someone's request to be the first owner.
type Claim struct {
	// Proof is the gateway token, or the code of the link that ClaimLink made.
	Proof                     access.Secret
	UserID, Password, Address string
}

// Claimed reports whether some workspace has an owner who can sign in.
func (s *Service) Claimed(ctx context.Context) (bool, error) { return claimed(ctx, s.db) }

func claimed(ctx context.Context, q db.Querier) (owned bool, err error) {
	err = q.GetContext(ctx, &owned, `
		SELECT EXISTS (SELECT 1 FROM login_members j JOIN members m ON m.tenant_id = j.tenant_id AND m.user_id = j.user_id WHERE m.role = $1)`,
		access.Owner)
	return owned, err
}

// unclaimed runs a change as the operator of the default workspace, while the instance has no owner.
func (s *Service) unclaimed(ctx context.Context, change func(*db.Tx, access.Principal) error) error {
	tenantID, err := tenant.DefaultID(ctx, s.db)
	if err != nil {
		return err
	}
	operator := access.Operator(tenantID)
	return s.tenants.Administer(ctx, operator, func(tx *db.Tx) error {
		if owned, err := claimed(ctx, tx); err != nil || owned {
			return cmp.Or(err, ErrClaimed)
		}
		return change(tx, operator)
	})
}

// ClaimLink makes the link by which the first owner claims the instance, in
// place of the last one. It is for the program that hosts the runtime to print.
func (s *Service) ClaimLink(ctx context.Context) (link Link, err error) {
	err = s.unclaimed(ctx, func(tx *db.Tx, operator access.Principal) error {
		link, err = s.issue(ctx, tx, operator, ToClaim, tenant.Member{Role: access.Owner})
		return err
	})
	return link, err
}

// Claim makes the first owner of the default workspace, and returns their session's secret.
func (s *Service) Claim(ctx context.Context, claim Claim) (secret access.Secret, err error) {
	if err := s.checkProof(ctx, claim); err != nil {
		return "", err
	}
	userID, err := access.ParseUserID(claim.UserID)
	if err != nil {
		return "", err
	}
	hash, err := s.hasher.hashNew(ctx, userID, claim.Password)
	if err != nil {
		return "", err
	}
	err = s.unclaimed(ctx, func(tx *db.Tx, operator access.Principal) error {
		if err := makeOwner(ctx, tx, operator, userID); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM login_links WHERE purpose = $1`, ToClaim); err != nil {
			return err
		}
		secret, err = enrol(ctx, tx, access.SignedIn(operator.TenantID, userID, access.Owner), hash, "claiming the instance")
		return err
	})
	return secret, err
}

func (s *Service) checkProof(ctx context.Context, claim Claim) error {
	try := newAttempt(claim.Address, "\nclaim") // no user id holds a line break
	if _, err := try.count(ctx, s.db, time.Now()); err != nil {
		return err
	}
	if !claim.Proof.Is(s.options.GatewayToken) {
		_, err := s.Offer(ctx, ToClaim, claim.Proof)
		if fault.Is(err, fault.KindNotFound) {
			return fault.New(fault.KindUnauthenticated, "wrong_token", "that is not this instance's gateway token, or its latest link")
		}
		if err != nil {
			return err
		}
	}
	return s.db.Write(ctx, func(tx *db.Tx) error { return try.forgive(ctx, tx) })
}

// makeOwner adds a person as an owner. One who is a member already keeps their
// keys and notes, and loses any login that an earlier invitation gave them.
func makeOwner(ctx context.Context, tx *db.Tx, operator access.Principal, userID string) error {
	_, err := personFor(ctx, tx, operator, userID)
	if fault.Is(err, fault.KindNotFound) {
		_, err = tenant.InsertMember(ctx, tx, operator, tenant.NewMember{UserID: userID, Role: access.Owner})
		return err
	}
	if err != nil {
		return err
	}
	if _, err := part(ctx, tx, operator.TenantID, userID); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE members SET role = $1, version = version + 1 WHERE tenant_id = $2 AND user_id = $3`,
		access.Owner, operator.TenantID, userID); err != nil {
		return err
	}
	return audit.Record(ctx, tx, operator, "member.set_role", userID+" as "+string(access.Owner))
}
