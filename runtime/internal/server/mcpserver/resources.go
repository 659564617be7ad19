package mcpserver

import (
	"context"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

// families returns the resources that the caller may list and read.
func (e *Endpoint) families(x *exchange) []tool.Resources {
	var open []tool.Resources
	for _, family := range e.Resources {
		if family.OpenTo(e.Surface, x.caller.Scopes) {
			open = append(open, family)
		}
	}
	return open
}

// listResources pages through each family in turn. Its cursor is a family's
// position, a colon, and that family's own cursor.
func (e *Endpoint) listResources(x *exchange) error {
	families := e.families(x)
	position, cursor := 0, x.message.Params.Cursor
	if cursor != "" {
		digits, rest, _ := strings.Cut(cursor, ":")
		var err error
		if position, err = strconv.Atoi(digits); err != nil || position < 0 || position >= len(families) {
			return newRPCError(mcp.INVALID_PARAMS, "the cursor is not one that this server gave")
		}
		cursor = rest
	}
	var list struct {
		Resources  []tool.Resource `json:"resources"`
		NextCursor string          `json:"nextCursor,omitempty"`
	}
	for ; position < len(families) && list.NextCursor == ""; position, cursor = position+1, "" {
		page, next, err := families[position].List(x.r.Context(), x.caller.Caller, cursor)
		if err != nil {
			return err
		}
		list.Resources = append(list.Resources, page...)
		if next != "" {
			list.NextCursor = strconv.Itoa(position) + ":" + next
		}
	}
	return x.sendCacheable(list, 0)
}

func (e *Endpoint) listTemplates(x *exchange) error {
	var list struct {
		Templates []tool.Resource `json:"resourceTemplates"`
	}
	for _, family := range e.families(x) {
		list.Templates = append(list.Templates, family.Templates...)
	}
	return x.sendCacheable(list, listLifetime)
}

func (e *Endpoint) readResource(x *exchange) error {
	uri := x.message.Params.URI
	var contents tool.Contents
	call := &tool.Call{Paths: []string{uri}}
	failure, answered := e.perform(x, string(mcp.MethodResourcesRead), call, func(ctx context.Context) (err error) {
		contents, err = e.read(ctx, x, uri)
		return err
	})
	switch {
	case answered:
		return nil
	case failure == nil:
		return x.sendCacheable(struct {
			Contents []tool.Contents `json:"contents"`
		}{[]tool.Contents{contents}}, 0)
	case failure.Kind != fault.KindNotFound:
		return failure
	}
	missing := newRPCError(mcp.RESOURCE_NOT_FOUND, "%s", failure.Message)
	missing.Data = map[string]string{"uri": text.Clip(uri, 2000)}
	if x.modern() {
		missing.Code = mcp.INVALID_PARAMS
	}
	return missing
}

func (e *Endpoint) read(ctx context.Context, x *exchange, uri string) (tool.Contents, error) {
	for _, family := range e.families(x) {
		if strings.HasPrefix(uri, family.Scheme) {
			return family.Read(ctx, x.caller.Caller, uri)
		}
	}
	return tool.Contents{}, fault.NotFound("resource not found")
}
