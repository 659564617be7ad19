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

func (s *Service) searchTool(ctx context.Context, call *tool.Call, question Question) (Found, error) {
	found, err := s.search(ctx, agentID{call.TenantID, call.Agent.ID}, call.Agent.MemoryVersion, call.UserID, question)
	for _, passage := range found.Results {
		call.Returned(passage.Path, passage.Scope == Personal)
	}
	return found, err
}

func (s *Service) getTool(ctx context.Context, call *tool.Call, request excerptRequest) (Excerpt, error) {
	lib, err := s.libraries.At(ctx, agentID{call.TenantID, call.Agent.ID}, call.Agent.MemoryVersion)
	if err != nil {
		return Excerpt{}, err
	}
	// A path that is stored needs no checking.
	path := request.Path
	content, scope, ok := lib.get(call.UserID, path)
	if !ok {
		if path, content, scope, err = lib.resolve(call.UserID, path); err != nil {
			return Excerpt{}, err
		}
	}
	result, err := request.cut(path, content)
	if err != nil {
		return Excerpt{}, err
	}
	result.Folder = isFolder(path)
	call.Returned(path, scope == Personal)
	return result, nil
}

// resolve finds a document by another spelling of its path, or else lists a folder.
func (l *library) resolve(userID, typed string) (path, content string, scope Scope, err error) {
	folder := ""
	if trimmed := strings.Trim(strings.TrimPrefix(typed, "./"), "/"); trimmed != "" && trimmed != "." {
		if path, err = ParsePath(trimmed); err != nil {
			return "", "", "", err
		}
		if content, scope, ok := l.get(userID, path); ok && !isFolder(typed) {
			return path, content, scope, nil
		}
		folder = path + "/"
	}
	paths, scope := l.list(userID, folder)
	if len(paths) == 0 && folder != "" {
		// Admins read a trace's error, and the path may be a personal one, mistyped.
		return "", "", "", fault.NotFound(`there is no such document or folder; find one with memory_search, or list the folder "/"`)
	}
	return cmp.Or(folder, "/"), strings.Join(paths, "\n"), scope, nil
}
