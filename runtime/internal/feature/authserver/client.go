package authserver

import (
	"cmp"
	"context"
	"crypto/subtle"
	"database/sql"
	"errors"
	"strings"
	"unicode"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const (
	clientSecretPrefix = "goclaw_cs_"
	clientColumns      = `id, tenant_id, name, redirect_uris, secret_hash, created_at`
	maxNameLength      = 100
)

// Client is an OAuth client: an app that may ask for a grant.
type Client struct {
	ID           string   `json:"client_id" db:"id"`
	Name         string   `json:"name" db:"name"`
	RedirectURIs []string `json:"redirect_uris" db:"-"`
	Confidential bool     `json:"confidential" db:"-" doc:"Whether it must present a secret."`
	CreatedAt    db.Time  `json:"created_at" db:"created_at"`
	// TenantID is set if an admin registered the client. Only that tenant's members can then use it.
	TenantID string `json:"-" db:"tenant_id"`
}

// NewClient is a client to register.
type NewClient struct {
	Name         string   `json:"name"`
	RedirectURIs []string `json:"redirect_uris"`
	Confidential bool     `json:"confidential,omitempty" doc:"Give it a secret, which only a server can keep."`
}

// IssuedClient is a newly registered client with its secret, which is never shown again.
type IssuedClient struct {
	Client

	Secret access.Secret `json:"client_secret,omitempty"`
}

// Clients is a page of a tenant's pre-registered clients, newest first.
type Clients struct {
	Clients    []Client `json:"clients"`
	NextCursor string   `json:"next_cursor,omitempty"`
}

// Credentials identify and authenticate a client. A public client has no secret.
type Credentials struct {
	ID     string
	Secret access.Secret
}

type clientRow struct {
	Client

	Redirects  string `db:"redirect_uris"`
	SecretHash string `db:"secret_hash"`
}

func (r clientRow) toClient() Client {
	r.RedirectURIs, r.Confidential = strings.Fields(r.Redirects), r.SecretHash != ""
	return r.Client
}

// CreateClient pre-registers a client that only members of p's tenant can use.
func (s *Service) CreateClient(ctx context.Context, p access.Principal, req NewClient) (issued IssuedClient, err error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), text.CheckLine("name", req.Name, maxNameLength)); err != nil {
		return issued, err
	}
	if strings.TrimSpace(req.Name) == "" {
		return issued, fault.Invalid("name is empty")
	}
	if err := checkRedirects(req.RedirectURIs); err != nil {
		return issued, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if issued, err = insertClient(ctx, tx, p.TenantID, req); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "oauth_client.create", issued.ID)
	})
	return issued, err
}

func insertClient(ctx context.Context, tx *db.Tx, tenantID string, req NewClient) (IssuedClient, error) {
	row := clientRow{
		Client:    Client{ID: db.NewID(), TenantID: tenantID, Name: displayName(req.Name), CreatedAt: db.Now()},
		Redirects: strings.Join(req.RedirectURIs, " "),
	}
	var secret access.Secret
	if req.Confidential {
		secret = access.Mint(clientSecretPrefix)
		row.SecretHash = secret.Digest().String()
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO oauth_clients (`+clientColumns+`) VALUES ($1, $2, $3, $4, $5, $6)`,
		row.ID, row.TenantID, row.Name, row.Redirects, row.SecretHash, row.CreatedAt)
	return IssuedClient{Client: row.toClient(), Secret: secret}, err
}

// displayName reduces an untrusted name to one short line. It removes control characters, which
// could reorder the surrounding text or send commands to a terminal.
func displayName(raw string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, raw)
	name := []rune(strings.Join(strings.Fields(visible), " "))
	return cmp.Or(string(name[:min(len(name), maxNameLength)]), "Unnamed app")
}

// Clients lists the tenant's pre-registered clients. Any member may, since they need the ids to connect.
func (s *Service) Clients(ctx context.Context, p access.Principal, page db.Page) (list Clients, err error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return list, err
	}
	var rows []clientRow
	err = s.db.SelectContext(ctx, &rows, `
		SELECT `+clientColumns+` FROM oauth_clients WHERE tenant_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		p.TenantID, page.Before(), page.QueryLimit())
	for _, row := range rows {
		list.Clients = append(list.Clients, row.toClient())
	}
	list.Clients, list.NextCursor = db.TrimPage(page, list.Clients, func(c Client) string { return c.ID })
	return list, err
}

// DeleteClient deletes a pre-registered client, and revokes its grants.
func (s *Service) DeleteClient(ctx context.Context, p access.Principal, id string) (Client, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), text.Check("the client id", id)); err != nil {
		return Client{}, err
	}
	var row clientRow
	err := tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		err := tx.GetContext(ctx, &row, `DELETE FROM oauth_clients WHERE tenant_id = $1 AND id = $2 RETURNING `+clientColumns, p.TenantID, id)
		if err != nil {
			return db.OrNotFound(err, "OAuth client not found")
		}
		if _, err := tx.ExecContext(ctx, `
			UPDATE api_keys SET revoked_at = $1 WHERE tenant_id = $2 AND client_id = $3 AND revoked_at = 0`, db.Now(), p.TenantID, id); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "oauth_client.delete", id)
	})
	return row.toClient(), err
}

func readClient(ctx context.Context, q db.Querier, id string) (row clientRow, err error) {
	err = q.GetContext(ctx, &row, `SELECT `+clientColumns+` FROM oauth_clients WHERE id = $1`, id)
	if errors.Is(err, sql.ErrNoRows) {
		err = oauthError(CodeInvalidClient, "this app is not registered here, or no longer: remove the connection in the app, and add it again")
	}
	return row, err
}

// authenticate checks a confidential client's secret. A client with a metadata document is public, and
// its document is not fetched again here: the document was validated when the grant was created.
func (s *Service) authenticate(ctx context.Context, client Credentials) error {
	if IsMetadataURL(client.ID) {
		return nil
	}
	if client.ID == "" {
		return oauthError(CodeInvalidClient, "client_id is missing")
	}
	row, err := readClient(ctx, s.db, client.ID)
	if err == nil && row.SecretHash != "" && !constantTimeEqual(client.Secret.Digest().String(), row.SecretHash) {
		return oauthError(CodeInvalidClient, "the client secret is missing or wrong")
	}
	return err
}

func constantTimeEqual(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}
