package api

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/backup"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const (
	backupPath, restorePath = "/v1/backup", "/v1/restore"
	archiveType             = "application/octet-stream"
)

var errRestoreForm = fault.Invalid("send a multipart form with the field passphrase, and then the field file")

// Backups adds the routes that copy the whole instance out and in.
func (a *API) Backups(backups *backup.Service) {
	handleRaw(a, route{method: http.MethodPost, path: backupPath, summary: "Back up the instance"},
		func(ctx context.Context, c access.Caller, in *body[PassphraseRequest]) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(exchange huma.Context) {
				var out transfer
				out.Resolve(exchange)
				if err := backups.Write(ctx, c.Principal, in.Body.Passphrase, &out); err != nil {
					out.fail(a.explain(ctx, err))
				}
			}}, nil
		})
	handle(a, route{method: http.MethodPost, path: restorePath, summary: "Restore a backup"},
		func(ctx context.Context, c access.Caller, in *transfer) (backup.Restored, error) {
			if err := backup.Permit(c.Principal); err != nil {
				return backup.Restored{}, err
			}
			// A proxy that is still sending would report a closed connection, and not the cause.
			defer io.Copy(io.Discard, in) //nolint:errcheck // the answer is decided
			passphrase, file, err := in.form()
			if err != nil {
				return backup.Restored{}, err
			}
			return backups.Restore(ctx, c.Principal, passphrase, file)
		})

	// huma would hold a body that it knew of in memory, so these are only described.
	binary, paths := &huma.Schema{Type: huma.TypeString, Format: "binary"}, a.huma.OpenAPI().Paths
	paths[backupPath].Post.Responses["200"].Content = map[string]*huma.MediaType{archiveType: {Schema: binary}}
	paths[restorePath].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: &huma.Schema{
		Type: huma.TypeObject, Required: []string{FieldPassphrase, FieldFile},
		Properties: map[string]*huma.Schema{FieldPassphrase: {Type: huma.TypeString, Description: "It must come before the file."}, FieldFile: binary},
	}}}}
}

// A transfer is a request or an answer of any size, which may take any time while it keeps moving.
type transfer struct {
	r     *http.Request
	w     http.ResponseWriter
	begun bool // the answer
}

// Resolve implements huma.Resolver.
func (t *transfer) Resolve(exchange huma.Context) []error {
	t.r, t.w = humachi.Unwrap(exchange)
	http.NewResponseController(t.w).SetWriteDeadline(time.Time{}) //nolint:errcheck // only a client that has gone fails it
	return nil
}

func (t *transfer) Read(p []byte) (int, error) {
	http.NewResponseController(t.w).SetReadDeadline(time.Now().Add(bodyTimeout)) //nolint:errcheck // the read then fails
	n, err := t.r.Body.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.r.Body = http.NoBody // not to be waited for again
		return n, fault.New(fault.KindTooSlow, "too_slow", "the backup stopped arriving")
	}
	return n, err
}

func (t *transfer) Write(p []byte) (int, error) {
	if !t.begun {
		t.begun = true
		t.w.Header().Set("Content-Type", archiveType)
	}
	http.NewResponseController(t.w).SetWriteDeadline(time.Now().Add(bodyTimeout)) //nolint:errcheck // the write then fails
	return t.w.Write(p)
}

// fail breaks the connection once the answer has begun, so that it cannot pass for whole.
func (t *transfer) fail(told *fault.Error) {
	if t.begun {
		panic(http.ErrAbortHandler)
	}
	httpx.Fail(t.w, told)
}

// form reads up to the file's first byte.
func (t *transfer) form() (passphrase string, file io.Reader, err error) {
	parts := multipart.NewReader(t, boundaryOf(t.r.Header.Get("Content-Type")))
	first, err := parts.NextPart()
	if err != nil || first.FormName() != FieldPassphrase {
		return "", nil, errRestoreForm
	}
	typed, err := io.ReadAll(io.LimitReader(first, defaultMaxBody))
	if err != nil {
		return "", nil, errRestoreForm
	}
	second, err := parts.NextPart()
	if err != nil || second.FormName() != FieldFile {
		return "", nil, errRestoreForm
	}
	passphrase, err = text.Decode("the passphrase", typed)
	return passphrase, second, err
}
