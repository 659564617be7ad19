package client

import (
	"bytes"
	"cmp"
	"context"
	"mime/multipart"
	"net/http"
	"strconv"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/archive"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// ExportServers returns the servers and their grants as a .tar.gz, without secrets.
func (c *Client) ExportServers(ctx context.Context) ([]byte, error) {
	return c.sendJSON(ctx, http.MethodGet, "/v1/mcp/export", nil)
}

// ExportServersWithSecrets is ExportServers with the secrets, sealed with a passphrase.
func (c *Client) ExportServersWithSecrets(ctx context.Context, req api.PassphraseRequest) ([]byte, error) {
	return c.sendJSON(ctx, http.MethodPost, "/v1/mcp/export", req)
}

// ImportServers adds the servers of an export, or of an MCP client's config file.
func (c *Client) ImportServers(ctx context.Context, req archive.Upload) (mcpclient.ImportResult, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	err := cmp.Or(
		form.WriteField(api.FieldFile, string(req.File)),
		form.WriteField(api.FieldPassphrase, req.Passphrase),
		form.WriteField(api.FieldDryRun, strconv.FormatBool(req.DryRun)),
		form.WriteField(api.FieldSkipSecrets, strconv.FormatBool(req.SkipSecrets)),
	)
	for name, value := range req.Variables {
		err = cmp.Or(err, form.WriteField(api.FieldSet, name+"="+value))
	}
	if err := cmp.Or(err, form.Close()); err != nil {
		return mcpclient.ImportResult{}, err
	}
	return upload[mcpclient.ImportResult](ctx, c, "/v1/mcp/import", form.FormDataContentType(), body.Bytes())
}
