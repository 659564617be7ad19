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

// ConfigServer is a server that is defined in the config file.
type ConfigServer struct {
	// Tenant is an id or a slug.
	Tenant string
	Definition
}

// Configure syncs the database with the config file's servers, without connecting to them. The
// operator wrote the definitions, so they are not checked against the allowlists.
func (s *Service) Configure(ctx context.Context, servers []ConfigServer) error {
	var errs []error
	for i := range servers {
		cfg := &servers[i]
		cfg.Tenant = normalizeRef(cfg.Tenant)
		err := cfg.normalize()
		if slices.ContainsFunc(servers[:i], func(c ConfigServer) bool { return c.Tenant == cfg.Tenant && c.Name == cfg.Name }) {
			err = errors.New("its workspace has another server of this name")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("tools.mcp_servers.%s: %w", cfg.Name, err))
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	s.configMu.Lock()
	defer s.configMu.Unlock()
	s.waiting = nil
	storedIDs := map[string]bool{}
	for _, cfg := range servers {
		serverID, exists, err := s.storeConfigServer(ctx, cfg)
		if err != nil {
			return err
		}
		if storedIDs[serverID] = true; !exists {
			s.options.Logger.Warn("a server of the config file waits for its workspace to be created", "server", cfg.Name, "workspace", cfg.Tenant)
			s.waiting = append(s.waiting, cfg)
		}
	}
	return s.retireAllExcept(ctx, storedIDs)
}

func (s *Service) storeWaitingServers(ctx context.Context) {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(cfg ConfigServer) bool {
		_, exists, err := s.storeConfigServer(ctx, cfg)
		return exists && err == nil
	})
}

func configPrincipal(tenantID string) access.Principal {
	return access.Principal{TenantID: tenantID, KeyPrefix: "config-file"}
}

// storeConfigServer stores one config file server. If its tenant does not exist, exists is false.
func (s *Service) storeConfigServer(ctx context.Context, cfg ConfigServer) (serverID string, exists bool, err error) {
	var tenantIDs []string
	if err := s.db.SelectContext(ctx, &tenantIDs, `SELECT id FROM tenants WHERE $1 IN (id, slug)`, cfg.Tenant); err != nil || len(tenantIDs) == 0 {
		return "", false, err
	}
	p := configPrincipal(tenantIDs[0])
	_, err = s.write(ctx, p.TenantID, func(tx *writeTx) error {
		rows, err := s.readRows(ctx, tx, `WHERE tenant_id = $1 AND name = $2`, p.TenantID, cfg.Name)
		if err != nil {
			return err
		}
		stored := append(rows, &serverRow{ID: db.NewID(), TenantID: p.TenantID})[0]
		if stored.Source == sourceAPI {
			// Only warn: an error would let one workspace's admin keep the whole instance from starting.
			s.options.Logger.Warn("a server of the config file is left out: its workspace has one of that name", "server", cfg.Name, "workspace", cfg.Tenant)
			return errRollback
		}
		credentials, err := s.readCredentials(ctx, tx, stored.ID)
		if err != nil {
			return err
		}
		serverID, cfg.RequireUserGrant = stored.ID, stored.RequireUserGrant
		if stored.Source == sourceConfig && changedFields(new(stored.definition(credentials[serverHolder].Credentials)), &cfg.Definition) == "" {
			return errRollback
		}
		stored.Source = sourceConfig
		if _, err := s.replaceDefinition(ctx, tx, stored, &cfg.Definition); err != nil {
			return err
		}
		if err := bumpServerVersion(ctx, tx.Tx, stored.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx.Tx, p, "mcp_server.configure", tx.auditTarget(stored.Name, ""))
	})
	return serverID, true, err
}

// retireAllExcept hides the servers that are no longer in the config file. It does not delete them,
// so that starting once without the file does not lose their grants.
func (s *Service) retireAllExcept(ctx context.Context, storedIDs map[string]bool) error {
	rows, err := s.readRows(ctx, s.db, `WHERE source = $1`, sourceConfig)
	if err != nil {
		return err
	}
	for _, stored := range slices.DeleteFunc(rows, func(r *serverRow) bool { return storedIDs[r.ID] }) {
		_, err := s.write(ctx, stored.TenantID, func(tx *writeTx) error {
			if _, err := tx.ExecContext(ctx, `UPDATE mcp_servers SET source = $2, version = version + 1 WHERE id = $1`, stored.ID, sourceRetired); err != nil {
				return err
			}
			if err := s.storeCredentials(ctx, tx, stored.ID, serverHolder, Credentials{}); err != nil {
				return err
			}
			return audit.Record(ctx, tx.Tx, configPrincipal(stored.TenantID), "mcp_server.retire", stored.Name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
