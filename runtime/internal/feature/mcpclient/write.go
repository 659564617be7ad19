package mcpclient

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// errUndo makes a write succeed and leave nothing.
var errUndo = errors.New("undo")

// writeTx is a transaction that has locked a tenant's servers.
type writeTx struct {
	*db.Tx

	// version is the tenant's once this commits. What the transaction writes takes it as its own.
	version      int64
	validateOnly bool
	// deletedSignIns are revoked at their issuers after the commit.
	deletedSignIns []oauthclient.SignIn
}

// expect holds the write to a caller's precondition, given the version of what it replaces.
func (tx *writeTx) expect(precondition db.Precondition, name string, version int64) error {
	tx.validateOnly = precondition.ValidateOnly
	return precondition.Check(tx.Tx, name, version)
}

// write runs a change with the tenant locked and its version moved on. It
// returns what became of the sign-ins that the change deleted.
func (s *Service) write(ctx context.Context, tenantID string, change func(*writeTx) error) (tenant.EndedSignIns, error) {
	var writing writeTx
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		writing = writeTx{Tx: tx}
		if err := advance(ctx, tx, tenantID); err != nil {
			return err
		}
		if err := tx.GetContext(ctx, &writing.version, `SELECT servers_version FROM tenants WHERE id = $1`, tenantID); err != nil {
			return err
		}
		return change(&writing)
	})
	switch {
	case errors.Is(err, errUndo):
		return nil, nil
	case err != nil || writing.validateOnly:
		return nil, err
	}
	s.review(ctx, tenantID)
	return s.options.OAuth.RevokeAll(ctx, writing.deletedSignIns), nil
}

// serverEdit changes one server or what hangs from it, and returns what the audit entry says after the server's name.
type serverEdit func(*writeTx, *row) (detail string, err error)

// edit is write for one server, with an audit entry.
func (s *Service) edit(ctx context.Context, p access.Principal, ref, action string, change serverEdit) (tenant.EndedSignIns, error) {
	return s.write(ctx, p.TenantID, func(tx *writeTx) error {
		server, err := s.findRow(ctx, tx, p.TenantID, ref)
		if err != nil {
			return err
		}
		detail, err := change(tx, server)
		if err != nil {
			return err
		}
		if err := touch(ctx, tx.Tx, server.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx.Tx, p, "mcp_server."+action, tx.auditTarget(server.Name, detail))
	})
}

// administer is edit for what only an admin may do, and that deletes no sign-in.
func (s *Service) administer(ctx context.Context, p access.Principal, ref, action string, change serverEdit) error {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return err
	}
	_, err := s.edit(ctx, p, ref, action, change)
	return err
}

// forgetOAuth deletes a server's OAuth settings and sign-ins, and reports whether they held any secret.
func (s *Service) forgetOAuth(ctx context.Context, tx *writeTx, server *row) (hadSecrets bool, err error) {
	forgotten, err := s.options.OAuth.Forget(ctx, tx.Tx, server.forOAuth())
	tx.deletedSignIns = append(tx.deletedSignIns, forgotten.SignIns...)
	return forgotten.ClientSecret || len(forgotten.SignIns) > 0, err
}

// auditTarget is the text of an audit entry, which counts the sign-ins that were deleted.
func (tx *writeTx) auditTarget(server, detail string) string {
	target := strings.TrimSpace(server + " " + detail)
	if len(tx.deletedSignIns) > 0 {
		target += " sign_ins_deleted=" + strconv.Itoa(len(tx.deletedSignIns))
	}
	return target
}
