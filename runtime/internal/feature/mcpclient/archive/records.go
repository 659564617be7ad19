package archive

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// serverRecord is a line of servers.jsonl.
type serverRecord struct {
	mcpclient.Definition
	mcpclient.Pins

	OAuth *oauthclient.Config `json:"oauth,omitzero"`
	// Secrets names the secrets that must be entered again if secrets.age is not restored.
	Secrets []string `json:"secrets,omitempty"`
}

// grantRecord is a line of grants.jsonl.
type grantRecord struct {
	Server    string   `json:"server_name"`
	AgentKey  string   `json:"agent_key,omitempty"`
	UserID    string   `json:"user_id,omitempty"`
	ToolAllow []string `json:"tool_allow,omitempty"`
	ToolDeny  []string `json:"tool_deny,omitempty"`
}

func pack(ctx context.Context, bundles []mcpclient.Bundle, passphrase string) ([]byte, error) {
	var (
		servers []serverRecord
		grants  []grantRecord
		secrets []secretRecord
	)
	for _, bundle := range bundles {
		secrets = append(secrets, extractSecrets(&bundle))
		servers = append(servers, serverRecord{bundle.Definition, bundle.Pins, bundle.OAuth, bundle.SecretNames})
		for _, grant := range bundle.Grants {
			grants = append(grants, grantRecord{bundle.Name, grant.AgentKey, grant.UserID, grant.ToolAllow, grant.ToolDeny})
		}
	}
	files := map[string]fileWriter{serversFile: jsonLines(servers), grantsFile: jsonLines(grants)}
	if passphrase != "" {
		var err error
		if files[secretsFile], err = seal(ctx, jsonLines(secrets), passphrase); err != nil {
			return nil, err
		}
	}
	return writeTar(files)
}

func unpack(ctx context.Context, upload Upload) (parsed contents, err error) {
	files, err := readTar(upload.File)
	if err != nil {
		return parsed, err
	}
	if _, ok := files[serversFile]; !ok {
		return parsed, fault.Invalid("the archive has no %s", serversFile)
	}
	servers, serversErr := readLines[serverRecord](serversFile, files[serversFile], mcpclient.MaxServers)
	grants, grantsErr := readLines[grantRecord](grantsFile, files[grantsFile], maxLines)
	if err := cmp.Or(serversErr, grantsErr); err != nil {
		return parsed, err
	}
	sealed, withSecrets := files[secretsFile]
	withSecrets = withSecrets && !upload.SkipSecrets
	for _, server := range servers {
		parsed.bundles = append(parsed.bundles, mcpclient.Bundle{Definition: server.Definition, OAuth: server.OAuth, Pins: server.Pins})
		if !withSecrets && len(server.Secrets) > 0 {
			parsed.notes = append(parsed.notes, note{server.Name, "enter its secrets again: " + joinNames(server.Secrets)})
		}
	}
	for _, grant := range grants {
		bundle := parsed.findServer(grant.Server)
		if bundle == nil {
			return parsed, fault.Invalid("%s names the server %.100q, which is not in %s", grantsFile, grant.Server, serversFile)
		}
		bundle.Grants = append(bundle.Grants, mcpclient.Grant{AgentKey: grant.AgentKey, UserID: grant.UserID, ToolAllow: grant.ToolAllow, ToolDeny: grant.ToolDeny})
	}
	if withSecrets {
		err = parsed.restoreSecrets(ctx, sealed, upload.Passphrase)
	}
	return parsed, err
}

// joinNames joins names for a note, and truncates long names and long lists.
func joinNames(names []string) string {
	const maxNames, maxLength = 200, 300
	var shown []string
	for _, name := range names[:min(len(names), maxNames)] {
		shown = append(shown, text.Truncate(name, maxLength))
	}
	return strings.Join(shown, ", ")
}

func (c *contents) findServer(name string) *mcpclient.Bundle {
	i := slices.IndexFunc(c.bundles, func(bundle mcpclient.Bundle) bool { return strings.EqualFold(bundle.Name, name) })
	if i < 0 {
		return nil
	}
	return &c.bundles[i]
}
