package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/archive"
)

// PassphraseRequest asks for a backup, or for an export with secrets. The passphrase goes in the
// body, because URLs end up in logs.
type PassphraseRequest struct {
	Passphrase string `json:"passphrase" minLength:"1" doc:"At least 12 characters."`
}

// The fields of an import's multipart form. A restore has only the first two.
const (
	FieldPassphrase  = "passphrase"
	FieldFile        = "file"
	FieldDryRun      = "dry_run"
	FieldSkipSecrets = "skip_secrets"
	FieldSet         = "set"
)

// ServerArchive adds the routes that export and import external servers.
func (a *API) ServerArchive(servers *mcpclient.Service) {
	type importInput struct {
		DryRun      bool   `query:"dry_run" doc:"Check and count, and change nothing."`
		SkipSecrets bool   `query:"skip_secrets" doc:"Leave out an export's sealed secrets."`
		Type        string `header:"Content-Type" hidden:"true"`
		RawBody     []byte `contentType:"multipart/form-data"`
	}
	export := func(ctx context.Context, c access.Caller, passphrase string) (*download, error) {
		packed, err := archive.Export(ctx, servers, c.Principal, passphrase)
		return newDownload("mcp-servers.tar.gz", "application/gzip", packed), err
	}
	handleRaw(a, route{method: http.MethodGet, path: "/v1/mcp/export", summary: "Export external servers"},
		func(ctx context.Context, c access.Caller, _ *struct{}) (*download, error) { return export(ctx, c, "") })
	handleRaw(a, route{method: http.MethodPost, path: "/v1/mcp/export", summary: "Export external servers with sealed secrets"},
		func(ctx context.Context, c access.Caller, in *body[PassphraseRequest]) (*download, error) {
			return export(ctx, c, in.Body.Passphrase)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/mcp/import", summary: "Import external servers", maxBody: archive.MaxBytes + defaultMaxBody},
		func(ctx context.Context, c access.Caller, in *importInput) (mcpclient.ImportResult, error) {
			upload := archive.Upload{DryRun: in.DryRun, SkipSecrets: in.SkipSecrets, Variables: map[string]string{}}
			if err := readUpload(in.Type, in.RawBody, &upload); err != nil {
				return mcpclient.ImportResult{}, err
			}
			in.RawBody = nil // lets the upload be freed once it has been unpacked
			return archive.Import(ctx, servers, c.Principal, upload)
		})
}

// The limits of an import's form, apart from its file.
const maxUploadFields, maxUploadFieldBytes = 1000, 1 << 20

// readUpload parses the form in memory. net/http's parser would write a large file, with its
// secrets, to a temporary file.
func readUpload(contentType string, form []byte, upload *archive.Upload) error {
	parts := multipart.NewReader(bytes.NewReader(form), multipartBoundary(contentType))
	// To avoid a second copy of the file, values are written over the part of form that is already parsed.
	values := bytes.NewBuffer(form[:0])
	for range maxUploadFields {
		start := values.Len()
		part, err := parts.NextPart()
		if err == nil {
			_, err = io.Copy(struct{ io.Writer }{values}, part) // hides ReadFrom, which would reallocate the buffer
		}
		switch value := values.Bytes()[start:]; {
		case errors.Is(err, io.EOF) && upload.File != nil:
			return nil
		case err != nil:
			return fault.Invalid("send a multipart form with the field file")
		case part.FormName() == FieldFile && upload.File == nil:
			upload.File = value
		case len(value) > maxUploadFieldBytes:
			return fault.TooLarge("the form takes one file, and other fields of at most %d MiB", maxUploadFieldBytes>>20)
		default:
			if err := setField(upload, part.FormName(), value); err != nil {
				return err
			}
		}
	}
	return fault.TooLarge("the form must have fewer than %d fields", maxUploadFields)
}

// multipartBoundary returns "" for a content type with no boundary. Reading the form then fails.
func multipartBoundary(contentType string) string {
	_, parameters, _ := mime.ParseMediaType(contentType)
	return parameters["boundary"]
}

func setField(upload *archive.Upload, name string, value []byte) error {
	switch on, err := strconv.ParseBool(string(value)); {
	case name == FieldPassphrase:
		upload.Passphrase = string(value)
	case name == FieldDryRun && err == nil:
		upload.DryRun = upload.DryRun || on
	case name == FieldSkipSecrets && err == nil:
		upload.SkipSecrets = upload.SkipSecrets || on
	case name == FieldSet && bytes.Contains(value, []byte("=")):
		variable, given, _ := strings.Cut(string(value), "=")
		upload.Variables[variable] = given
	default:
		return fault.Invalid("the field %.50q cannot be used; the form takes one file, a passphrase, dry_run and skip_secrets (true or false), and set (NAME=VALUE)", name)
	}
	return nil
}
