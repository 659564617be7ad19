package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

// Configured is a server of the config file.
type Configured struct {
	// Tenant is an id or a slug.
	Tenant string
	Definition
}

// Configure makes the config file's servers the stored ones, and connects to
// none. The operator wrote them, so no allowlist applies.
func (s *Service) Configure(ctx context.Context, servers []Configured) error {
	var problems []error
	for i := range servers {
		wanted := &servers[i]
		wanted.Tenant = spell(wanted.Tenant)
		err := wanted.tidy()
		if slices.ContainsFunc(servers[:i], func(c Configured) bool { return c.Tenant == wanted.Tenant && c.Name == wanted.Name }) {
			err = errors.New("its workspace has another server of this name")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("tools.mcp_servers.%s: %w", wanted.Name, err))
		}
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	s.configuring.Lock()
	defer s.configuring.Unlock()
	s.waiting = nil
	placed := map[string]bool{}
	for _, wanted := range servers {
		serverID, exists, err := s.place(ctx, wanted)
		if err != nil {
			return err
		}
		if placed[serverID] = true; !exists {
			s.options.Logger.Warn("a server of the config file waits for its workspace to be created", "server", wanted.Name, "workspace", wanted.Tenant)
			s.waiting = append(s.waiting, wanted)
		}
	}
	return s.retireAllBut(ctx, placed)
}

func (s *Service) placeWaiting(ctx context.Context) {
	s.configuring.Lock()
	defer s.configuring.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(wanted Configured) bool {
		_, exists, err := s.place(ctx, wanted)
		return exists && err == nil
	})
}

func configFile(tenantID string) access.Principal {
	return access.Principal{TenantID: tenantID, KeyPrefix: "config-file"}
}

// place stores one server, if its tenant exists.
func (s *Service) place(ctx context.Context, wanted Configured) (serverID string, exists bool, err error) {
	var tenantIDs []string
	if err := s.db.SelectContext(ctx, &tenantIDs, `SELECT id FROM tenants WHERE $1 IN (id, slug)`, wanted.Tenant); err != nil || len(tenantIDs) == 0 {
		return "", false, err
	}
	p := configFile(tenantIDs[0])
	_, err = s.write(ctx, p.TenantID, func(tx *writeTx) error {
		rows, err := s.readRows(ctx, tx, `WHERE tenant_id = $1 AND name = $2`, p.TenantID, wanted.Name)
		if err != nil {
			return err
		}
		stored := append(rows, &row{ID: db.NewID(), TenantID: p.TenantID})[0]
		if stored.Source == sourceAPI {
			// Refusing to start would let one workspace's admin stop the instance.
			s.options.Logger.Warn("a server of the config file is left out: its workspace has one of that name", "server", wanted.Name, "workspace", wanted.Tenant)
			return errUndo
		}
		credentials, err := s.readCredentials(ctx, tx, stored.ID)
		if err != nil {
			return err
		}
		serverID, wanted.RequireUserGrant = stored.ID, stored.RequireUserGrant
		if stored.Source == sourceConfig && changedFields(new(stored.definition(credentials[serverItself].Credentials)), &wanted.Definition) == "" {
			return errUndo
		}
		stored.Source = sourceConfig
		if _, err := s.replace(ctx, tx, stored, &wanted.Definition); err != nil {
			return err
		}
		if err := touch(ctx, tx.Tx, stored.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx.Tx, p, "mcp_server.configure", tx.auditTarget(stored.Name, ""))
	})
	return serverID, true, err
}

// retireAllBut hides the servers that have left the config file. One start without the file must not cost their grants.
func (s *Service) retireAllBut(ctx context.Context, placed map[string]bool) error {
	rows, err := s.readRows(ctx, s.db, `WHERE source = $1`, sourceConfig)
	if err != nil {
		return err
	}
	for _, stored := range slices.DeleteFunc(rows, func(r *row) bool { return placed[r.ID] }) {
		_, err := s.write(ctx, stored.TenantID, func(tx *writeTx) error {
			if _, err := tx.ExecContext(ctx, `UPDATE mcp_servers SET source = $2, version = version + 1 WHERE id = $1`, stored.ID, sourceRetired); err != nil {
				return err
			}
			if err := s.storeCredentials(ctx, tx, stored.ID, serverItself, Credentials{}); err != nil {
				return err
			}
			return audit.Record(ctx, tx.Tx, configFile(stored.TenantID), "mcp_server.retire", stored.Name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
