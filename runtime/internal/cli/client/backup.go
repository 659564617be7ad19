package client

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/backup"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// Backup streams a sealed backup of the whole instance. The caller closes the stream.
func (c *Client) Backup(ctx context.Context, req api.PassphraseRequest) (io.ReadCloser, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, fault.Invalid("the passphrase is not valid UTF-8")
	}
	return c.stream(ctx, "/v1/backup", http.Header{"Content-Type": {jsonType}}, bytes.NewReader(body))
}

// Restore fills a new instance from a backup, which it streams from file.
func (c *Client) Restore(ctx context.Context, passphrase string, file io.Reader) (restored backup.RestoreResult, err error) {
	// Only the start of the form is buffered. The file and the closing boundary follow it.
	var start bytes.Buffer
	form := multipart.NewWriter(&start)
	if err := form.WriteField(api.FieldPassphrase, passphrase); err != nil {
		return restored, err
	}
	if _, err := form.CreateFormFile(api.FieldFile, "backup"); err != nil {
		return restored, err
	}
	body := io.MultiReader(&start, file, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n"))
	resp, err := c.stream(ctx, "/v1/restore", http.Header{"Content-Type": {form.FormDataContentType()}}, body)
	if err != nil {
		return restored, err
	}
	defer resp.Close()
	err = json.UnmarshalRead(resp, &restored)
	return restored, err
}
