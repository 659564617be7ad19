package memory

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Upload is a request to store files as documents in a folder, each under its file name.
type Upload struct {
	Folder string // empty for the root
	UserID string // empty for shared memory
	Files  []File
	// Precondition has the memory version that the uploader last saw. See db.Precondition.CheckAll.
	Precondition db.Precondition
}

// UploadResult is the result of an upload.
type UploadResult struct {
	Counts

	Replaced []string // sorted paths of the documents whose text was replaced
}

// File is an uploaded file, not yet decoded.
type File struct {
	Name    string
	Content io.Reader
}

// Upload stores all of the files or none. It rejects binary files, oversized files and likely secrets.
func (s *Service) Upload(ctx context.Context, p access.Principal, agent access.Agent, upload Upload) (UploadResult, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return UploadResult{}, err
	}
	if len(upload.Files) == 0 {
		return UploadResult{}, fault.Invalid("choose at least one file")
	}
	if len(upload.Files) > MaxImportDocuments {
		return UploadResult{}, fault.TooLarge("that is %d files, and the limit is %d; upload them in parts", len(upload.Files), MaxImportDocuments)
	}
	var batch Batch
	var size int
	for _, file := range upload.Files {
		content, err := folder.ReadText(file.Content, MaxDocumentBytes)
		switch {
		case err != nil:
			return UploadResult{}, fault.Invalid("nothing was uploaded, because of %s: %v", file.Name, err)
		case folder.IsSecretName(file.Name) || folder.ContainsSecret([]byte(content)):
			return UploadResult{}, fault.Invalid("nothing was uploaded, because %s seems to hold a secret", file.Name)
		}
		if size += len(content); size > MaxImportBytes {
			return UploadResult{}, fault.TooLarge("the files hold more than %d MiB of text; upload them in parts", MaxImportBytes>>20)
		}
		path := strings.TrimPrefix(strings.Trim(upload.Folder, "/")+"/"+file.Name, "/")
		batch.Documents = append(batch.Documents, NewDocument{Name: Name{Path: path, UserID: upload.UserID}, Content: content})
	}
	c, err := batch.parse(p)
	if err != nil {
		return UploadResult{}, err
	}
	replaced := map[string]int64{}
	c.prepare = func(tx *db.Tx, stored map[Name]Info, latest int64) error {
		for _, document := range c.puts {
			if old, exists := stored[document.Name]; exists && old.Hash != document.Hash {
				replaced[old.Path] = old.Version
			}
		}
		return upload.Precondition.CheckAll(tx, replaced, latest)
	}
	err = s.commit(ctx, p, agent, &c, "memory.import", func() string { return fmt.Sprintf("%d created, %d updated", c.Created, c.Updated) })
	return UploadResult{Counts: c.Counts, Replaced: slices.Sorted(maps.Keys(replaced))}, err
}
