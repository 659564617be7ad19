package tenant

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// Holding is something that a feature keeps for a member, such as keys or notes.
type Holding struct {
	// Name is plural, as in "api_keys".
	Name string
	// Personal marks data that outlives its member unless an admin asks otherwise.
	Personal bool
	// Private marks secrets that are the member's alone, and end with them.
	Private bool
	// Credential marks what lets its bearer act as the member.
	Credential bool
	// End revokes or deletes all that the user holds, and returns how many there were.
	// Count returns the same number, and changes nothing.
	End, Count HoldingFunc
	// SignIns, if set, reads the user's sign-ins to external servers just before End deletes them.
	// The function that it returns revokes them at their issuers, and is called once the removal has committed.
	SignIns func(ctx context.Context, tx *db.Tx, tenantID, userID string) (RevokeSignIns, error)
	// Administers, if set, reports whether the user holds one by which they can manage
	// the workspace, such as a login, provided that their role allows it.
	Administers func(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error)
}

// A HoldingFunc acts on what one user holds, and returns how many things that is.
type HoldingFunc func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error)

// CountRows counts the rows of "table WHERE condition", in which $1 is the tenant and $2 the user.
func CountRows(rows string) HoldingFunc {
	return func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
		return db.Count(ctx, tx, rows, tenantID, userID)
	}
}

// HasPersonalData reports whether anything is stored that only the user may see or use.
func (s *Service) HasPersonalData(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	return s.holds(ctx, tx, tenantID, userID, func(h Holding) bool { return h.Personal || h.Private })
}

// HasCredentials reports whether the user has a key or a connected app that still works.
func (s *Service) HasCredentials(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	return s.holds(ctx, tx, tenantID, userID, func(h Holding) bool { return h.Credential })
}

// EndCredentials revokes the user's keys and connected apps.
func (s *Service) EndCredentials(ctx context.Context, tx *db.Tx, tenantID, userID string) error {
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

// canAdminister reports whether the user has a way in by which to manage the workspace.
func (s *Service) canAdminister(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	for _, holding := range s.holdings {
		if holding.Administers == nil {
			continue
		}
		if can, err := holding.Administers(ctx, tx, tenantID, userID); err != nil || can {
			return can, err
		}
	}
	return false, nil
}

func (s *Service) holds(ctx context.Context, tx *db.Tx, tenantID, userID string, matters func(Holding) bool) (bool, error) {
	for _, holding := range s.holdings {
		if !matters(holding) {
			continue
		}
		if held, err := holding.Count(ctx, tx, tenantID, userID); err != nil || held > 0 {
			return held > 0, err
		}
	}
	return false, nil
}
