// Package audit keeps the permanent record of who changed what. An entry is written in the same
// transaction as its change, so neither exists without the other.
package audit

import (
	"cmp"
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Entry is one change.
type Entry struct {
	ID        string  `json:"id" db:"id"`
	Actor     string  `json:"actor" db:"actor" doc:"The user, or the credential if it has no user."`
	KeyPrefix string  `json:"key_prefix" db:"key_prefix"`
	Action    string  `json:"action" db:"action"`
	Target    string  `json:"target" db:"target"`
	CreatedAt db.Time `json:"created_at" db:"created_at"`
}

// List is a page of entries, newest first.
type List struct {
	Entries    []Entry `json:"entries"`
	NextCursor string  `json:"next_cursor,omitempty"`
}

// Record logs that p performed action ("noun.verb") on target. Admins can read the log, so target
// must not contain anything that is private to a user.
func Record(ctx context.Context, tx *db.Tx, p access.Principal, action, target string) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO audit (tenant_id, id, actor, key_prefix, action, target, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		p.TenantID, db.NewID(), cmp.Or(p.UserID, p.KeyPrefix), p.KeyPrefix, action, text.Truncate(target, 2048), db.Now())
	return err
}

// Read lists the tenant's entries. It requires operator.admin.
func Read(ctx context.Context, q db.Querier, p access.Principal, page db.Page) (List, error) {
	var list List
	if err := p.Require(access.OperatorAdmin); err != nil {
		return list, err
	}
	err := q.SelectContext(ctx, &list.Entries, `
		SELECT id, actor, key_prefix, action, target, created_at FROM audit
		WHERE tenant_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		p.TenantID, page.Before(), page.QueryLimit())
	list.Entries, list.NextCursor = db.TrimPage(page, list.Entries, func(e Entry) string { return e.ID })
	return list, err
}
