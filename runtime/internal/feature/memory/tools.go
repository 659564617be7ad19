package memory

import (
	"cmp"
	"context"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

// Tools returns memory_search and memory_get.
func (s *Service) Tools() []*tool.Tool {
	exposure := tool.Exposure{tool.Public: access.ToolsRead, tool.Workflow: access.OperatorRead, tool.Bridge: access.OperatorRead}
	return []*tool.Tool{
		tool.New(tool.Spec{
			Name:  "memory_search",
			Title: "Search memory",
			Description: "Search the team's shared documents and the user's personal notes. Use it before answering anything " +
				"about this team's projects, decisions, procedures or preferences. It matches words, not meaning, so use " +
				"the terms that the documents would use, and try others if the results are poor. Returns the best passages " +
				"with their paths and line numbers; read around one with memory_get.",
			Exposure: exposure,
			ReadOnly: true,
			Personal: tool.ReadsPersonal,
		}, s.searchTool),
		tool.New(tool.Spec{
			Name:  "memory_get",
			Title: "Read from memory",
			Description: "Read a memory document, whole or a range of its lines, or list a folder. Use it to see the text " +
				`around a memory_search result, or with the path "/" to learn what the memory holds. ` +
				"A long text is cut: next_from then says where to go on.",
			Exposure: exposure,
			ReadOnly: true,
			Personal: tool.ReadsPersonal,
		}, s.getTool),
	}
}

func (s *Service) searchTool(ctx context.Context, call *tool.Call, req SearchRequest) (SearchResult, error) {
	found, err := s.search(ctx, agentRef{call.TenantID, call.Agent.ID}, call.Agent.MemoryVersion, call.UserID, req)
	for _, passage := range found.Results {
		call.RecordPath(passage.Path, passage.Scope == Personal)
	}
	return found, err
}

func (s *Service) getTool(ctx context.Context, call *tool.Call, req excerptRequest) (Excerpt, error) {
	texts, err := s.texts.At(ctx, agentRef{call.TenantID, call.Agent.ID}, call.Agent.MemoryVersion)
	if err != nil {
		return Excerpt{}, err
	}
	// Try the path as given first: if a document is stored there, the path needs no validation.
	path := req.Path
	content, scope, ok := texts.get(call.UserID, path)
	if !ok {
		if path, content, scope, err = texts.resolve(call.UserID, path); err != nil {
			return Excerpt{}, err
		}
	}
	result, err := req.extract(path, content)
	if err != nil {
		return Excerpt{}, err
	}
	result.Folder = isFolder(path)
	call.RecordPath(path, scope == Personal)
	return result, nil
}

// resolve normalizes a path and returns the document there, or else the listing of that folder.
func (c *textCache) resolve(userID, raw string) (path, content string, scope Scope, err error) {
	folder := ""
	if trimmed := strings.Trim(strings.TrimPrefix(raw, "./"), "/"); trimmed != "" && trimmed != "." {
		if path, err = ParsePath(trimmed); err != nil {
			return "", "", "", err
		}
		if content, scope, ok := c.get(userID, path); ok && !isFolder(raw) {
			return path, content, scope, nil
		}
		folder = path + "/"
	}
	paths, scope := c.list(userID, folder)
	if len(paths) == 0 && folder != "" {
		// Leave the path out: admins can read errors in traces, and it may be a mistyped personal path.
		return "", "", "", fault.NotFound(`there is no such document or folder; find one with memory_search, or list the folder "/"`)
	}
	return cmp.Or(folder, "/"), strings.Join(paths, "\n"), scope, nil
}
