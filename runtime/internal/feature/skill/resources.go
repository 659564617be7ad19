package skill

import (
	"context"
	"net/url"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

const (
	uriScheme   = "skill://"
	mimeURIList = "text/uri-list"
)

// Resources exposes every skill's files as MCP resources at skill://NAME/PATH.
func (s *Service) Resources() tool.Resources {
	return tool.Resources{
		Scheme:   uriScheme,
		Exposure: tool.Exposure{tool.Public: access.ToolsRead},
		Templates: []tool.Resource{{
			URITemplate: uriScheme + "{name}/{+path}",
			Name:        "skill-file",
			Description: "A file of a skill. SKILL.md has the instructions, and names other files by their paths.",
		}, {
			URITemplate: uriScheme + "{name}/",
			Name:        "skill-files",
			Description: "The URIs of all the files of a skill, one on each line.",
			MIMEType:    mimeURIList,
		}},
		List: s.listResources,
		Read: s.readResource,
	}
}

func fileURI(name, path string) string {
	return uriScheme + url.PathEscape(name) + (&url.URL{Path: "/" + path}).EscapedPath()
}

// parseURI splits a skill:// URI into a skill's name and a path. For a folder, the path is empty or
// ends in a slash. A URI with only a name, and no slash after it, means the skill's SKILL.md.
func parseURI(uri string) (name, path string, err error) {
	rest, err := url.PathUnescape(strings.TrimPrefix(uri, uriScheme))
	if err != nil || text.CheckLine("", rest, maxNameLength+2*MaxPathBytes) != nil {
		return "", "", fault.NotFound("that is not the URI of a skill's file")
	}
	name, path, hasPath := strings.Cut(normalizeName(rest), "/")
	if !hasPath {
		path = MainFile
	}
	return name, strings.TrimPrefix(path, "./"), nil
}

func (s *Service) listResources(ctx context.Context, caller access.Caller, cursor string) ([]tool.Resource, string, error) {
	list, err := s.list(ctx, caller.TenantID, db.Page{Cursor: cursor})
	resources := make([]tool.Resource, len(list.Skills))
	for i, info := range list.Skills {
		resources[i] = tool.Resource{URI: info.URI, Name: info.Name, Description: info.Description, MIMEType: mimeMarkdown}
	}
	return resources, list.NextCursor, err
}

func (s *Service) readResource(ctx context.Context, caller access.Caller, uri string) (tool.Contents, error) {
	name, path, err := parseURI(uri)
	if err != nil {
		return tool.Contents{}, err
	}
	if path == "" || strings.HasSuffix(path, "/") {
		listing, err := s.listFolder(ctx, caller.TenantID, name, path)
		return tool.Contents{URI: uri, MIMEType: mimeURIList, Text: &listing}, err
	}
	file, err := readFile(ctx, s.db, caller.TenantID, name, path)
	if err != nil {
		return tool.Contents{}, err
	}
	mimeType, isText := classify(file)
	if isText {
		return tool.Contents{URI: uri, MIMEType: mimeType, Text: new(string(file.Content))}, nil
	}
	return tool.Contents{URI: uri, MIMEType: mimeType, Blob: file.Content}, nil
}

func (s *Service) listFolder(ctx context.Context, tenantID, name, dir string) (string, error) {
	files, err := listFiles(ctx, s.db, tenantID, name)
	var listing strings.Builder
	for _, file := range files {
		if strings.HasPrefix(file.Path, dir) {
			listing.WriteString(fileURI(name, file.Path) + "\r\n") // text/uri-list requires CRLF
		}
	}
	if err == nil && listing.Len() == 0 {
		err = fault.NotFound("there is no such skill or folder; find a skill with skill_search")
	}
	return listing.String(), err
}
