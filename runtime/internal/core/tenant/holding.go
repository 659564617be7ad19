package tenant

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// A Holding describes one kind of thing that a feature stores for a member, such as keys or notes.
type Holding struct {
	// Name is the key in Removal.Ended and Removal.Kept. It is plural, as in "api_keys".
	Name string
	// Personal marks data that is kept when the member is removed, unless DeleteData is set.
	Personal bool
	// Secret marks secrets that only the member may use. They are always deleted with the member.
	Secret bool
	// Credential marks keys and tokens whose bearer can act as the member.
	Credential bool
	// End revokes or deletes all of the user's items, and returns how many there were. Count
	// returns the same number without changing anything.
	End, Count HoldingFunc
	// PrepareRevoke, if set, reads the user's sign-ins to external servers just before End deletes them. It
	// returns a function that revokes them at their issuers, to be called after the removal commits.
	PrepareRevoke func(ctx context.Context, tx *db.Tx, tenantID, userID string) (RevokeSignIns, error)
	// CanAdminister, if set, reports whether the user has an item, such as a login, with which they
	// could manage the workspace. It does not check the user's role.
	CanAdminister func(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error)
}

// A HoldingFunc counts or ends one user's items, and returns their number.
type HoldingFunc func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error)

// CountRows returns a HoldingFunc that counts rows. Its argument has the form "table WHERE
// condition", where $1 is the tenant id and $2 the user id.
func CountRows(rows string) HoldingFunc {
	return func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
		return db.Count(ctx, tx, rows, tenantID, userID)
	}
}

// HasPersonalData reports whether anything is stored that only the user may see or use.
func (s *Service) HasPersonalData(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	return s.hasAny(ctx, tx, tenantID, userID, func(h Holding) bool { return h.Personal || h.Secret })
}

// HasCredentials reports whether the user has a key or a connected app that still works.
func (s *Service) HasCredentials(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	return s.hasAny(ctx, tx, tenantID, userID, func(h Holding) bool { return h.Credential })
}

// RevokeCredentials revokes the user's keys and connected apps.
func (s *Service) RevokeCredentials(ctx context.Context, tx *db.Tx, tenantID, userID string) error {
	for _, holding := range s.holdings {
		if !holding.Credential {
			continue
		}
		if _, err := holding.End(ctx, tx, tenantID, userID); err != nil {
			return err
		}
	}
	return nil
}

// canAdminister reports whether the user has a login or a key that can manage the workspace.
func (s *Service) canAdminister(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	for _, holding := range s.holdings {
		if holding.CanAdminister == nil {
			continue
		}
		if can, err := holding.CanAdminister(ctx, tx, tenantID, userID); err != nil || can {
			return can, err
		}
	}
	return false, nil
}

func (s *Service) hasAny(ctx context.Context, tx *db.Tx, tenantID, userID string, match func(Holding) bool) (bool, error) {
	for _, holding := range s.holdings {
		if !match(holding) {
			continue
		}
		if count, err := holding.Count(ctx, tx, tenantID, userID); err != nil || count > 0 {
			return count > 0, err
		}
	}
	return false, nil
}
