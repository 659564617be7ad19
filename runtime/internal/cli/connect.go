package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/localsocket"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

var errNoToken = fault.New(fault.KindUnauthenticated, "no_token", "no credential: set DEWEE_API_KEY or GOCLAW_GATEWAY_TOKEN, or pass --token")

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// connect finds the instance and the credential that the user means.
func (in *invocation) connect(ctx context.Context) (*client.Client, error) {
	// A server's other settings are no concern of a client, valid or not.
	settings, _, err := config.Load(in.configPath)
	if errors.Is(err, config.ErrFile) {
		return nil, err
	}
	token := cmp.Or(strings.TrimSpace(in.token), variable("DEWEE_API_KEY"), variable("GOCLAW_GATEWAY_TOKEN"), settings.GatewayToken)
	origin, err := in.serverOrigin()
	if err == nil && origin == "" {
		origin, token, err = findLocal(ctx, settings, token)
	}
	if err != nil {
		return nil, err
	}
	if token == "" {
		return nil, errNoToken
	}
	creds := client.Credentials{Token: token, Tenant: cmp.Or(in.tenant, variable("DEWEE_TENANT_ID"))}
	if err := cmp.Or(text.CheckLine("the token", creds.Token, 4096), text.CheckLine("the workspace", creds.Tenant, 200)); err != nil {
		return nil, err
	}
	c := client.New(origin, creds, nil)
	if origin == "" {
		c = client.NewLocal(settings.DataDir, creds)
	}
	return c, checkWorkspace(ctx, c, creds)
}

// serverOrigin returns the server that the user named, if any. People often
// have only the MCP endpoint's URL, so that is understood too.
func (in *invocation) serverOrigin() (string, error) {
	typed := cmp.Or(strings.TrimSpace(in.server), variable("DEWEE_SERVER"))
	if typed == "" {
		return "", nil
	}
	typed = strings.TrimRight(typed, "/")
	typed = strings.TrimSuffix(typed, mcpserver.Path)
	origin, err := config.ParseOrigin(typed)
	if err != nil {
		return "", fault.Invalid("--server or DEWEE_SERVER %v", err)
	}
	return origin, nil
}

// findLocal finds the instance on this machine. An empty origin means the data directory's socket.
// The stored gateway token replaces an empty token only then, since any program may own a port.
func findLocal(ctx context.Context, settings config.Config, token string) (origin, _ string, err error) {
	conn, err := localsocket.Dial(ctx, settings.DataDir)
	switch {
	case errors.Is(err, localsocket.ErrNotRunning) && settings.StorageBackend == config.Postgres:
		// Such a runtime may have no data directory, and its token is never read from one.
		return "http://" + reachable(settings.Host, strconv.Itoa(settings.Port)), token, nil
	case errors.Is(err, localsocket.ErrNotRunning):
		return "", "", fmt.Errorf("%w in %s: start one with `dewee up`, or name one with --server", err, settings.DataDir)
	case err != nil:
		return "", "", err
	}
	conn.Close()
	if token == "" {
		stored, err := os.ReadFile(filepath.Join(settings.DataDir, config.GatewayTokenFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", "", err
		}
		token = string(bytes.TrimSpace(stored))
	}
	return "", token, nil
}

// checkWorkspace refuses a workspace that is not the API key's own. The server
// would ignore the choice, and one workspace's documents would land in another.
func checkWorkspace(ctx context.Context, c *client.Client, creds client.Credentials) error {
	if creds.Tenant == "" || !access.Secret(creds.Token).LooksLikeKey() {
		return nil
	}
	list, err := c.ListTenants(ctx, db.Page{})
	if fault.Is(err, fault.KindForbidden) {
		return nil // such a key can only rotate itself
	}
	named := func(t tenant.Tenant) bool {
		return strings.EqualFold(creds.Tenant, t.Slug) || strings.EqualFold(creds.Tenant, t.ID)
	}
	if err != nil || slices.ContainsFunc(list.Tenants, named) {
		return err
	}
	return fault.Forbidden("this API key does not belong to the workspace %q; use one that does, or drop --tenant and DEWEE_TENANT_ID", creds.Tenant)
}
