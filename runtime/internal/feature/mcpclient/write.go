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

// errRollback makes write roll back its transaction and report success.
var errRollback = errors.New("undo")

// writeTx is a transaction that has locked a tenant's servers.
type writeTx struct {
	*db.Tx

	// version is the tenant's version after the commit. Rows that the transaction writes are stamped with it.
	version      int64
	validateOnly bool
	// deletedSignIns are revoked at their issuers after the commit.
	deletedSignIns []oauthclient.DeletedToken
}

// checkPrecondition checks the caller's precondition against the version of the item being replaced.
func (tx *writeTx) checkPrecondition(precondition db.Precondition, name string, version int64) error {
	tx.validateOnly = precondition.ValidateOnly
	return precondition.Check(tx.Tx, name, version)
}

// write locks the tenant, increments its version and runs change. After the commit, it revokes the
// sign-ins that change deleted, and returns the results.
func (s *Service) write(ctx context.Context, tenantID string, change func(*writeTx) error) (tenant.EndedSignIns, error) {
	var wtx writeTx
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		wtx = writeTx{Tx: tx}
		if err := db.ServersCounter.Advance(ctx, tx, tenantID); err != nil {
			return err
		}
		if err := tx.GetContext(ctx, &wtx.version, `SELECT servers_version FROM tenants WHERE id = $1`, tenantID); err != nil {
			return err
		}
		return change(&wtx)
	})
	switch {
	case errors.Is(err, errRollback):
		return nil, nil
	case err != nil || wtx.validateOnly:
		return nil, err
	}
	s.pruneConnections(ctx, tenantID)
	return s.options.OAuth.RevokeAll(ctx, wtx.deletedSignIns), nil
}

// serverEdit changes a server, or its credentials, grants or tools. detail is added to the audit entry.
type serverEdit func(*writeTx, *serverRow) (detail string, err error)

// withEntry adapts an edit that needs the server's credentials, grants or tools.
func (s *Service) withEntry(ctx context.Context, change func(*writeTx, *serverEntry) (string, error)) serverEdit {
	return func(tx *writeTx, server *serverRow) (string, error) {
		e, err := s.loadLocked(ctx, tx, server.TenantID, server.ID)
		if err != nil {
			return "", err
		}
		return change(tx, e)
	}
}

// edit runs change on one server inside a write, and records an audit entry.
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
		if err := bumpServerVersion(ctx, tx.Tx, server.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx.Tx, p, "mcp_server."+action, tx.auditTarget(server.Name, detail))
	})
}

// editAsAdmin is like edit, but requires an admin. change must not delete sign-ins.
func (s *Service) editAsAdmin(ctx context.Context, p access.Principal, ref, action string, change serverEdit) error {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return err
	}
	_, err := s.edit(ctx, p, ref, action, change)
	return err
}

// deleteOAuth deletes a server's OAuth settings and sign-ins, and reports whether they had any secret.
func (s *Service) deleteOAuth(ctx context.Context, tx *writeTx, server *serverRow) (hadSecrets bool, err error) {
	deleted, err := s.options.OAuth.DeleteServerState(ctx, tx.Tx, server.forOAuth())
	tx.deletedSignIns = append(tx.deletedSignIns, deleted.Tokens...)
	return deleted.HadClientSecret || len(deleted.Tokens) > 0, err
}

// auditTarget builds an audit entry's text, including the number of deleted sign-ins.
func (tx *writeTx) auditTarget(server, detail string) string {
	target := strings.TrimSpace(server + " " + detail)
	if len(tx.deletedSignIns) > 0 {
		target += " sign_ins_deleted=" + strconv.Itoa(len(tx.deletedSignIns))
	}
	return target
}
