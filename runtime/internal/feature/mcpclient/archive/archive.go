// Package archive backs up a workspace's external servers, and brings them in
// from a backup or from the config file of an MCP client. An export holds a
// secret only under a passphrase, and that secret returns only to the URL or
// command that it was for. An import obeys the rules for creating a server, and
// does everything or nothing.
package archive

import (
	"bytes"
	"context"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

// MaxBytes bounds a file to import.
const MaxBytes = 32 << 20

// Export packs the workspace's servers and grants as a .tar.gz, with their secrets if there is a passphrase.
func Export(ctx context.Context, servers *mcpclient.Service, p access.Principal, passphrase string) ([]byte, error) {
	if err := checkPassphrase(passphrase); err != nil {
		return nil, err
	}
	bundles, err := servers.Export(ctx, p, passphrase != "")
	if err != nil {
		return nil, err
	}
	return pack(ctx, bundles, passphrase)
}

// Upload is a file to import, and how to read it.
type Upload struct {
	File []byte
	// Passphrase opens an export's secrets, unless SkipSecrets does without them.
	Passphrase  string
	SkipSecrets bool
	// Variables are the values of the ${NAME} references in a client's file.
	Variables map[string]string
	DryRun    bool
}

// contents are what a file holds, in either format.
type contents struct {
	bundles []mcpclient.Bundle
	remarks []note
}

// A note tells of something that a server lost on its way in.
type note struct{ server, text string }

// Import adds the servers of an export or of a client's config file. One whose name is taken is skipped.
func Import(ctx context.Context, servers *mcpclient.Service, p access.Principal, upload Upload) (mcpclient.Imported, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return mcpclient.Imported{}, err
	}
	// A later use of upload or of found would keep the whole file in memory.
	dryRun := upload.DryRun
	found, err := read(ctx, upload)
	if err != nil {
		return mcpclient.Imported{}, err
	}
	remarks := found.remarks
	result, err := servers.Import(ctx, p, found.bundles, dryRun)
	if err != nil {
		return result, err
	}
	for _, remark := range remarks {
		if !slices.Contains(result.Skipped, remark.server) {
			result.Notes = append(result.Notes, remark.server+": "+remark.text)
		}
	}
	return result, nil
}

func read(ctx context.Context, upload Upload) (contents, error) {
	const tarMagic, tarMagicAt = "ustar", 257
	switch file := upload.File; {
	case len(file) == 0:
		return contents{}, fault.Invalid("the file is empty")
	case bytes.HasPrefix(file, gzipMagic), len(file) > tarMagicAt && bytes.HasPrefix(file[tarMagicAt:], []byte(tarMagic)):
		return unpack(ctx, upload) // Safari takes the gzip off a download
	case bytes.HasPrefix(file, []byte("PK\x03\x04")):
		return contents{}, fault.Invalid("this is a ZIP; an export is a .tar.gz of %s and %s", serversFile, grantsFile)
	}
	return readClientFile(upload.File, upload.Variables)
}
