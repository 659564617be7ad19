package tenant

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

// Kind says whether a member is a person or a service.
type Kind string

// The kinds of member. An admin may create keys for a service, but not for another person.
const (
	Person         Kind = "person"
	ServiceAccount Kind = "service"
)

// Member is a person or a service in a workspace.
type Member struct {
	UserID    string      `json:"user_id" db:"user_id"`
	Kind      Kind        `json:"kind" db:"kind"`
	Role      access.Role `json:"role" db:"role"`
	Version   int64       `json:"version" db:"version" doc:"Moves when the member is given a role, removed or added again."`
	CreatedAt db.Time     `json:"created_at" db:"created_at"`
}

const memberColumns = `user_id, kind, role, version, created_at`

// NewMember is a member to add.
type NewMember struct {
	UserID string      `json:"user_id" doc:"Usually an email address, in any case."`
	Kind   Kind        `json:"kind,omitempty" enum:"person,service" doc:"person, if left out."`
	Role   access.Role `json:"role,omitempty" enum:"viewer,member,admin,owner" doc:"member, if left out."`
}

// MemberList is a page of members.
type MemberList struct {
	Members    []Member `json:"members"`
	NextCursor string   `json:"next_cursor,omitempty"`
}

// AddMember adds a member.
func (s *Service) AddMember(ctx context.Context, p access.Principal, req NewMember) (added Member, err error) {
	err = s.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		if req.Kind == ServiceAccount && !p.Operator {
			if err := s.checkServiceID(ctx, tx, p.TenantID, req.UserID); err != nil {
				return err
			}
		}
		added, err = InsertMember(ctx, tx, p, req)
		return err
	})
	return added, err
}

// checkServiceID rejects a service id that a person might join with later: an email address, or an
// id for which the operator has stored personal data. Any admin can create a service's keys, and
// could then read that person's notes.
func (s *Service) checkServiceID(ctx context.Context, tx *db.Tx, tenantID, rawID string) error {
	userID, err := access.ParseUserID(rawID)
	if err != nil || userID == "" {
		return err
	}
	var exists bool
	err = tx.GetContext(ctx, &exists, `SELECT COUNT(*) > 0 FROM members WHERE tenant_id = $1 AND user_id = $2`, tenantID, userID)
	if err != nil || exists {
		return err
	}
	if strings.Contains(userID, "@") {
		return fault.Forbidden("%q could be a person's address, so only the gateway token makes it a service; choose a plain name, such as ci", userID)
	}
	hasData, err := s.hasAny(ctx, tx, tenantID, userID, func(Holding) bool { return true })
	if err == nil && hasData {
		return fault.Conflict("%q has personal data, so only the gateway token makes it a service", userID)
	}
	return err
}

// InsertMember adds a member inside the caller's transaction. The caller checks that p is an admin.
func InsertMember(ctx context.Context, tx *db.Tx, p access.Principal, req NewMember) (Member, error) {
	userID, err := access.ParseUserID(req.UserID)
	if err != nil {
		return Member{}, err
	}
	added := Member{UserID: userID, Kind: cmp.Or(req.Kind, Person), Role: cmp.Or(req.Role, access.Member), CreatedAt: db.Now()}
	if userID == "" {
		return Member{}, fault.Invalid("user_id is empty")
	}
	if err := checkRole(p, added); err != nil {
		return Member{}, err
	}
	// A removed member keeps their row, and can only come back as the same kind. Otherwise an admin
	// could re-add a person as a service, create a key for it, and read the data that the person left.
	err = tx.GetContext(ctx, &added.Version, `
		INSERT INTO members (tenant_id, user_id, kind, role, created_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (tenant_id, user_id) DO UPDATE SET role = excluded.role, version = members.version + 1, created_at = excluded.created_at
		WHERE members.role = '' AND members.kind = excluded.kind RETURNING version`,
		p.TenantID, added.UserID, added.Kind, added.Role, added.CreatedAt)
	if errors.Is(err, sql.ErrNoRows) {
		return Member{}, fault.Conflict("%q is already a member, or was one of another kind", userID)
	}
	if err != nil {
		return Member{}, err
	}
	return added, audit.Record(ctx, tx, p, "member.add", userID+" as "+string(added.Role))
}

// FindMember returns a member of p's tenant. A removed member is not found.
func FindMember(ctx context.Context, q db.Querier, p access.Principal, rawID string) (Member, error) {
	userID, err := access.ParseUserID(rawID)
	if err != nil {
		return Member{}, err
	}
	var found Member
	err = q.GetContext(ctx, &found, `
		SELECT `+memberColumns+` FROM members WHERE tenant_id = $1 AND user_id = $2 AND role <> ''`,
		p.TenantID, userID)
	return found, db.OrNotFound(err, "%q is not a member of this workspace", userID)
}

// Members lists the tenant's members.
func (s *Service) Members(ctx context.Context, p access.Principal, page db.Page) (MemberList, error) {
	var list MemberList
	if err := p.Require(access.OperatorRead); err != nil {
		return list, err
	}
	err := s.db.SelectContext(ctx, &list.Members, `
		SELECT `+memberColumns+` FROM members
		WHERE tenant_id = $1 AND role <> '' AND user_id > $2 ORDER BY user_id LIMIT $3`,
		p.TenantID, page.Cursor, page.QueryLimit())
	list.Members, list.NextCursor = db.TrimPage(page, list.Members, func(m Member) string { return m.UserID })
	return list, err
}

// ServiceAccountIDs returns the user ids of the tenant's service accounts.
func (s *Service) ServiceAccountIDs(ctx context.Context, p access.Principal) (userIDs []string, err error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return nil, err
	}
	err = s.db.SelectContext(ctx, &userIDs, `SELECT user_id FROM members WHERE tenant_id = $1 AND kind = $2 AND role <> '' ORDER BY user_id`,
		p.TenantID, ServiceAccount)
	return userIDs, err
}
