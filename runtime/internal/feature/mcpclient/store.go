package mcpclient

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// Where a server was defined. A retired one has left the config file, and is
// hidden; its grants wait for it to come back.
const (
	sourceAPI     = "api"
	sourceConfig  = "config"
	sourceRetired = "retired"
)

// row is a server as it is stored, without what hangs from it.
type row struct {
	ID        string `db:"id"`
	TenantID  string `db:"tenant_id"`
	Name      string `db:"name"`
	Source    string `db:"source"`
	Transport string `db:"transport"`
	Command   string `db:"command"`
	Args      list   `db:"args"`
	URL       string `db:"url"`
	// SealedPlace holds the URL and arguments if they have secrets, which their own columns then mask.
	SealedPlace string `db:"sealed_place"`

	TimeoutSec             int  `db:"timeout_sec"`
	Enabled                bool `db:"enabled"`
	RequireUserCredentials bool `db:"require_user_credentials"`
	RequireUserGrant       bool `db:"require_user_grant"`
	UserSettable           list `db:"user_settable"`

	// SettingsVersion is what an edit can expect. Version also moves with all that hangs from the server.
	SettingsVersion int64   `db:"settings_version"`
	Version         int64   `db:"version"`
	Generation      int64   `db:"generation"`
	CreatedAt       db.Time `db:"created_at"`
	UpdatedAt       db.Time `db:"updated_at"`
}

const (
	selectRows = `
		SELECT id, tenant_id, name, source, transport, command, args, url, sealed_place, timeout_sec, enabled,
			require_user_credentials, require_user_grant, user_settable, settings_version, version, generation, created_at, updated_at
		FROM mcp_servers `
	visible = `WHERE tenant_id = $1 AND source <> '` + sourceRetired + `' `
)

func spell(ref string) string { return strings.ToLower(strings.TrimSpace(ref)) }

func errNoServer(ref string) error { return fault.NotFound("there is no server %.100q", ref) }

// whereabouts is what SealedPlace holds.
type whereabouts struct {
	URL  string   `json:"url"`
	Args []string `json:"args"`
}

var (
	placeColumn       = db.SealedColumn{Table: "mcp_servers", Name: "sealed_place", Key: []string{"id"}}
	credentialsColumn = db.SealedColumn{Table: "mcp_credentials", Name: "sealed", Key: []string{"server_id", "kind", "subject"}}
)

// Backup names the servers' secrets, and the rows that the config file adds.
var Backup = db.BackupRules{
	Sealed: []db.SealedColumn{placeColumn, credentialsColumn},
	Automatic: db.Rows{
		"mcp_servers":     "source <> '" + sourceAPI + "'",
		"mcp_credentials": "kind = '" + KindServer + "'",
		"mcp_tools":       db.AllRows,
		"audit":           "key_prefix = '" + configFile("").KeyPrefix + "'",
	},
}

// readRows leaves a damaged place masked, so that only its own server's calls fail.
func (s *Service) readRows(ctx context.Context, q db.Querier, where string, args ...any) (rows []*row, err error) {
	err = q.SelectContext(ctx, &rows, selectRows+where, args...)
	for _, r := range rows {
		var place whereabouts
		if plain, err := s.options.Box.Open(r.SealedPlace, placeColumn.Context(r.ID)); err == nil && json.Unmarshal(plain, &place) == nil {
			r.URL, r.Args = place.URL, place.Args
		}
	}
	return rows, err
}

func (s *Service) findRow(ctx context.Context, q db.Querier, tenantID, ref string) (*row, error) {
	if text.CheckSlug("name", spell(ref)) != nil { // every id is a slug too
		return nil, errNoServer(ref)
	}
	found, err := s.readRows(ctx, q, visible+`AND $2 IN (id, name)`, tenantID, spell(ref))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errNoServer(ref)
	}
	return found[0], nil
}

func (r *row) definition(own Credentials) Definition {
	return Definition{
		Name: r.Name, Transport: r.Transport, Command: r.Command, Args: r.Args, URL: r.URL, TimeoutSec: r.TimeoutSec, Enabled: new(r.Enabled),
		RequireUserCredentials: r.RequireUserCredentials, RequireUserGrant: r.RequireUserGrant, UserSettable: r.UserSettable, Credentials: own,
	}
}

func (r *row) define(d *Definition) {
	r.Name, r.Transport, r.Command, r.Args, r.URL, r.TimeoutSec, r.Enabled = d.Name, d.Transport, d.Command, d.Args, d.URL, d.TimeoutSec, *d.Enabled
	r.RequireUserCredentials, r.RequireUserGrant, r.UserSettable = d.RequireUserCredentials, d.RequireUserGrant, d.UserSettable
}

// save stores a server, new or not, with its own credentials.
func (s *Service) save(ctx context.Context, tx *writeTx, r *row, wanted *Definition) error {
	if err := s.options.Box.RequireCurrent(ctx, tx); err != nil {
		return err
	}
	r.define(wanted)
	if err := s.deleteRetiredNamesake(ctx, tx, r); err != nil {
		return err
	}
	masked := wanted.Masked()
	if r.SealedPlace = ""; !masked.samePlace(wanted) {
		plain, err := json.Marshal(whereabouts{r.URL, r.Args})
		if err != nil {
			return err
		}
		r.SealedPlace = s.options.Box.Seal(plain, placeColumn.Context(r.ID))
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO mcp_servers (id, tenant_id, name, source, transport, command, args, url, timeout_sec, enabled,
			require_user_credentials, require_user_grant, created_at, updated_at, sealed_place, user_settable, settings_version)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $13, $14, $15, $16)
		ON CONFLICT (id) DO UPDATE SET name = $3, source = $4, transport = $5, command = $6, args = $7, url = $8, timeout_sec = $9,
			enabled = $10, require_user_credentials = $11, require_user_grant = $12, updated_at = $13, sealed_place = $14, user_settable = $15,
			settings_version = $16`,
		r.ID, r.TenantID, r.Name, r.Source, r.Transport, r.Command, list(masked.Args), masked.URL, r.TimeoutSec, r.Enabled,
		r.RequireUserCredentials, r.RequireUserGrant, db.Now(), r.SealedPlace, r.UserSettable, tx.version)
	if db.IsDuplicate(err) {
		return fault.Conflict("a server named %q already exists", r.Name)
	}
	if err != nil {
		return err
	}
	return s.storeCredentials(ctx, tx, r.ID, serverItself, wanted.Credentials)
}

// deleteRetiredNamesake frees a name from a server that has left the config file.
func (s *Service) deleteRetiredNamesake(ctx context.Context, tx *writeTx, r *row) error {
	retired, err := s.readRows(ctx, tx, `WHERE tenant_id = $1 AND name = $2 AND id <> $3 AND source = $4`, r.TenantID, r.Name, r.ID, sourceRetired)
	if err != nil || len(retired) == 0 {
		return err
	}
	return s.deleteRow(ctx, tx, retired[0])
}

func (s *Service) deleteRow(ctx context.Context, tx *writeTx, r *row) error {
	if _, err := s.forgetOAuth(ctx, tx, r); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM mcp_servers WHERE id = $1`, r.ID)
	return err
}

// list is a list of strings, stored as JSON.
type list []string

// Value implements driver.Valuer.
func (l list) Value() (driver.Value, error) {
	encoded, err := json.Marshal([]string(l))
	return string(encoded), err
}

// Scan implements sql.Scanner.
func (l *list) Scan(stored any) error {
	encoded, ok := stored.(string)
	if !ok {
		return fmt.Errorf("a list stored as %T", stored)
	}
	return json.Unmarshal([]byte(encoded), (*[]string)(l))
}
