package mcpclient

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// Server is a server as it is shown. Only admins see where it is and why it
// failed, since a URL or an argument may hold a key that is not recognised as one.
type Server struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Version   int64    `json:"version" doc:"Of its settings and its own secrets."`
	Source    string   `json:"source" enum:"api,config"`
	Transport string   `json:"transport" enum:"stdio,sse,streamable-http"`
	Command   string   `json:"command,omitempty"`
	Args      []string `json:"args,omitempty"`
	URL       string   `json:"url,omitempty"`

	TimeoutSec             int  `json:"timeout_sec"`
	Enabled                bool `json:"enabled"`
	RequireUserCredentials bool `json:"require_user_credentials"`
	RequireUserGrant       bool `json:"require_user_grant"`

	UserSettable []string `json:"user_settable"`

	Secrets        SecretNames         `json:"secrets"`
	SecretsDropped bool                `json:"secrets_dropped,omitzero" doc:"This change led elsewhere, so stored credentials were deleted."`
	SignIns        tenant.EndedSignIns `json:"sign_ins,omitempty" doc:"The sign-ins that this change deleted, and whether each was revoked at its issuer."`

	ToolCount int              `json:"tool_count" doc:"As last listed."`
	HeldCount int              `json:"held_count" doc:"Tools whose change awaits approval."`
	Status    connection.State `json:"status" enum:"idle,connecting,connected,failed,disabled" doc:"Of the caller's connection, on the replica that answers."`
	Error     string           `json:"error,omitempty"`

	CreatedAt db.Time `json:"created_at"`
	UpdatedAt db.Time `json:"updated_at"`
}

// List is a page of servers, by name.
type List struct {
	Servers    []Server `json:"servers"`
	NextCursor string   `json:"next_cursor,omitempty"`
}

func (s *Service) show(p access.Principal, e *entry) Server {
	shown := Server{
		ID: e.ID, Name: e.Name, Version: e.SettingsVersion, Source: e.Source, Transport: e.Transport, TimeoutSec: e.TimeoutSec, Enabled: e.Enabled,
		RequireUserCredentials: e.RequireUserCredentials, RequireUserGrant: e.RequireUserGrant, UserSettable: e.UserSettable,
		Secrets: e.credentials[serverItself].names(), Status: connection.Idle, CreatedAt: e.CreatedAt, UpdatedAt: e.UpdatedAt,
	}
	for _, pin := range e.listed() {
		shown.ToolCount++
		if pin.pending != nil {
			shown.HeldCount++
		}
	}
	var failure error
	if !e.Enabled {
		shown.Status = "disabled"
	} else if target, err := e.target(p.UserID, trace.ChannelAPI); err == nil {
		shown.Status, failure = s.pool.State(target.Key)
	}
	if p.Scopes.Has(access.OperatorAdmin) {
		shown.Command = e.Command
		shown.URL, shown.Args, _ = maskPlace(e.URL, e.Args)
		if failure != nil {
			told, _ := db.Explain(failure)
			shown.Error = told.Message
		}
	}
	return shown
}

// List lists the tenant's servers, and connects to none.
func (s *Service) List(ctx context.Context, p access.Principal, page db.Page) (List, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return List{}, err
	}
	current, err := s.catalog(ctx, p.TenantID)
	if err != nil {
		return List{}, err
	}
	var result List
	for _, e := range current.servers {
		if e.Name > page.Cursor && len(result.Servers) < page.Fetch() {
			result.Servers = append(result.Servers, s.show(p, e))
		}
	}
	result.Servers, result.NextCursor = db.Cut(page, result.Servers, func(shown Server) string { return shown.Name })
	return result, nil
}

// Get returns the server that has an id or a name.
func (s *Service) Get(ctx context.Context, p access.Principal, ref string) (Server, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Server{}, err
	}
	return s.get(ctx, p, ref)
}

func (s *Service) get(ctx context.Context, p access.Principal, ref string) (Server, error) {
	found, err := s.find(ctx, p.TenantID, ref)
	if err != nil {
		return Server{}, err
	}
	return s.show(p, found), nil
}

// ForOAuth finds a server for the OAuth client, which decides what p may do with it.
func (s *Service) ForOAuth(ctx context.Context, p access.Principal, ref string) (oauthclient.Server, error) {
	found, err := s.find(ctx, p.TenantID, ref)
	if err != nil {
		return oauthclient.Server{}, err
	}
	return found.forOAuth(), nil
}

func (r *row) forOAuth() oauthclient.Server {
	return oauthclient.Server{TenantID: r.TenantID, ID: r.ID, Name: r.Name, URL: r.URL}
}

// Create adds a server, and does not connect to it.
func (s *Service) Create(ctx context.Context, p access.Principal, wanted Definition) (Server, error) {
	if err := s.admit(ctx, p, &wanted, &Definition{}); err != nil {
		return Server{}, err
	}
	var created *row
	signIns, err := s.write(ctx, p.TenantID, func(tx *writeTx) (err error) {
		created, err = s.insert(ctx, tx, p, &wanted)
		return err
	})
	if err != nil {
		return Server{}, err
	}
	shown, err := s.get(ctx, p, created.ID)
	shown.SignIns = signIns
	return shown, err
}

func (s *Service) insert(ctx context.Context, tx *writeTx, p access.Principal, admitted *Definition) (*row, error) {
	var count int
	if err := tx.GetContext(ctx, &count, `SELECT COUNT(*) FROM mcp_servers `+visible, p.TenantID); err != nil {
		return nil, err
	}
	if count >= MaxServers {
		return nil, fault.Conflict("a workspace has at most %d servers", MaxServers)
	}
	created := &row{ID: db.NewID(), TenantID: p.TenantID, Source: sourceAPI}
	if err := s.save(ctx, tx, created, admitted); err != nil {
		return nil, err
	}
	return created, audit.Record(ctx, tx.Tx, p, "mcp_server.create", created.Name)
}

func (r *row) checkEditable() error {
	if r.Source == sourceConfig {
		return fault.Conflict("%s is defined in the config file; change it there", r.Name)
	}
	return nil
}

// Update changes a server. If it then leads elsewhere, all of its stored secrets
// are deleted, its users' too, but for those that the change brings.
func (s *Service) Update(ctx context.Context, p access.Principal, ref string, change Change) (Server, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return Server{}, err
	}
	found, err := s.find(ctx, p.TenantID, ref)
	if err != nil {
		return Server{}, err
	}
	// The checks that may wait for DNS run first, and hold as long as the change starts from the same place.
	checked := found.definition(found.credentials[serverItself].Credentials)
	if err := s.admitChange(ctx, p, &found.row, change, &checked); err != nil {
		return Server{}, err
	}
	var dropped bool
	signIns, err := s.edit(ctx, p, found.ID, "update", func(tx *writeTx, server *row) (string, error) {
		if err := tx.expect(change.Precondition, server.Name, server.SettingsVersion); err != nil {
			return "", err
		}
		credentials, err := s.readCredentials(ctx, tx, server.ID)
		if err != nil {
			return "", err
		}
		stored := server.definition(credentials[serverItself].Credentials)
		wanted := change.appliedTo(stored)
		switch err := wanted.tidy(); {
		case err != nil:
			return "", err
		case !stored.samePlace(&checked):
			return "", fault.Conflict("%s was changed meanwhile; try again", server.Name)
		case wanted.Transport == TransportStdio && !p.Operator &&
			(!maps.Equal(wanted.Env, stored.Env) || !slices.Equal(wanted.UserSettable, stored.UserSettable)):
			return "", errNotOperator
		case !wanted.RequireUserGrant && stored.RequireUserGrant:
			if err := checkNoUserGrants(ctx, tx, server); err != nil {
				return "", err
			}
		}
		dropped, err = s.replace(ctx, tx, server, &wanted)
		return changedFields(&stored, &wanted), err
	})
	if err != nil {
		return Server{}, err
	}
	shown, err := s.get(ctx, p, found.ID)
	shown.SecretsDropped, shown.SignIns = dropped, signIns
	return shown, err
}

func (s *Service) admitChange(ctx context.Context, p access.Principal, server *row, change Change, stored *Definition) error {
	wanted := change.appliedTo(*stored)
	// Grants are not in the config file, so neither is the need for one.
	aboutGrants := change.RequireUserGrant != nil && strings.TrimSuffix(changedFields(stored, &wanted), "require_user_grant") == ""
	if err := server.checkEditable(); err != nil && !aboutGrants {
		return err
	}
	if !wanted.samePlace(stored) && lacksSecret(wanted.URL, wanted.Args) {
		return fault.Invalid("the new URL or command has %s in it; write the secret itself there", connection.Mask)
	}
	return s.admit(ctx, p, &wanted, stored)
}

// replace gives a stored server another definition. No secret follows it to another place.
func (s *Service) replace(ctx context.Context, tx *writeTx, server *row, wanted *Definition) (secretsDropped bool, err error) {
	// A server that is not stored yet has no transport.
	if server.Transport != "" && !wanted.samePlace(new(server.definition(Credentials{}))) {
		credentials, err := tx.Change(ctx, `DELETE FROM mcp_credentials WHERE server_id = $1`, server.ID)
		if err != nil {
			return false, err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE mcp_tools SET seen_by = '' WHERE server_id = $1`, server.ID); err != nil {
			return false, err
		}
		hadOAuthSecrets, err := s.forgetOAuth(ctx, tx, server)
		if err != nil {
			return false, err
		}
		secretsDropped = credentials > 0 || hadOAuthSecrets
	}
	return secretsDropped, s.save(ctx, tx, server, wanted)
}

// changedFields names what differs, for the audit entry, or is empty.
func changedFields(before, after *Definition) string {
	changed := map[string]bool{
		"name": before.Name != after.Name, "transport": before.Transport != after.Transport, "url": before.URL != after.URL,
		"command": before.Command != after.Command, "args": !slices.Equal(before.Args, after.Args),
		"timeout_sec": before.TimeoutSec != after.TimeoutSec, "enabled": *before.Enabled != *after.Enabled,
		"require_user_credentials": before.RequireUserCredentials != after.RequireUserCredentials,
		"require_user_grant":       before.RequireUserGrant != after.RequireUserGrant,
		"user_settable":            !slices.Equal(before.UserSettable, after.UserSettable),
		"credentials":              !before.equal(after.Credentials),
	}
	maps.DeleteFunc(changed, func(_ string, differs bool) bool { return !differs })
	return strings.Join(slices.Sorted(maps.Keys(changed)), ",")
}

// Removal is what ended with a server.
type Removal struct {
	SignIns tenant.EndedSignIns `json:"sign_ins,omitempty" doc:"The sign-ins that were deleted, and whether each was revoked at its issuer."`
}

// Delete removes a server with its grants and credentials, ends its connections, and revokes its sign-ins.
func (s *Service) Delete(ctx context.Context, p access.Principal, ref string, precondition db.Precondition) (Removal, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return Removal{}, err
	}
	signIns, err := s.edit(ctx, p, ref, "delete", func(tx *writeTx, server *row) (string, error) {
		if err := cmp.Or(server.checkEditable(), tx.expect(precondition, server.Name, server.SettingsVersion)); err != nil {
			return "", err
		}
		return "", s.deleteRow(ctx, tx, server)
	})
	return Removal{SignIns: signIns}, err
}
