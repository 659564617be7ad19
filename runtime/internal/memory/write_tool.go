package memory

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/db"
	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/tool"
)

// It has no user id, so that no call can write into another user's memory.
type writeRequest struct {
	Path    string `json:"path" jsonschema:"Segments joined by /, as in decisions/database.md."`
	Content string `json:"content" jsonschema:"The document's whole text."`
	Scope   Scope  `json:"scope" enum:"shared,personal" jsonschema:"shared with the whole workspace, or personal to the user."`
}

type written struct {
	Path  string `json:"path"`
	Scope Scope  `json:"scope"`
	Size  int64  `json:"size" jsonschema:"In bytes."`
}

// WriteTool returns memory_write, which is never public.
func (s *Service) WriteTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name:        "memory_write",
		Title:       "Write to memory",
		Description: "Store a document in the team's shared memory, or as the user's personal note. It replaces any document at that path.",
		Exposure:    tool.Exposure{tool.Workflow: access.OperatorWrite, tool.Bridge: access.OperatorWrite},
		Destructive: true,
		Personal:    tool.ActsAsUser,
	}, s.writeTool)
}

func (s *Service) writeTool(ctx context.Context, call *tool.Call, request writeRequest) (written, error) {
	name := Name{Path: request.Path}
	switch {
	case request.Scope == Shared:
	case request.Scope != Personal:
		return written{}, fault.Invalid(`"scope" must be shared or personal`)
	case call.UserID == "":
		return written{}, fault.Invalid("this credential has no user, so it has no personal memory; use a key with an owner")
	default:
		name.UserID = call.UserID
	}
	info, err := s.Put(ctx, call.Principal, call.Agent, name, request.Content, db.Terms{})
	if err != nil {
		return written{}, err
	}
	call.Returned(info.Path, request.Scope == Personal)
	return written{Path: info.Path, Scope: request.Scope, Size: info.Size}, nil
}
