package mcpclient

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// CodeToolError is the code for a tool that ran, and reported a failure.
const CodeToolError = tool.CodeToolError

// Result is a tool's answer, as MCP has it.
type Result = connection.Result

// Call calls a tool for an admin, who needs no grant, and leaves a trace. name is
// the server's own for the tool, or its registry name.
func (s *Service) Call(ctx context.Context, p access.Principal, ref, name string, arguments jsontext.Value) (Result, error) {
	found, err := s.findForAdmin(ctx, p, ref)
	if err != nil {
		return Result{}, err
	}
	if err := s.options.Traces.Admit(ctx); err != nil {
		return Result{}, err
	}
	traced := name
	if segmentOf(name) != segment(found.Name) {
		traced = RegistryName(found.Name, name)
	}
	began, record := time.Now(), trace.Start(trace.ChannelAPI, traced, access.Caller{Principal: p})
	result, _, err := found.call(ctx, p.UserID, trace.ChannelAPI, name, arguments)
	switch record.Status = trace.Failed; {
	case errors.Is(err, context.Canceled):
		record.Status = trace.Cancelled
	case err != nil:
		told, _ := db.Explain(err)
		record.Reason, record.Error = told.Code, told.Message
	case result.IsError:
		record.Reason = CodeToolError
	default:
		record.Status = trace.Completed
	}
	record.Duration, record.Origin = trace.Since(began), trace.OriginOf(ctx)
	s.options.Traces.Record(record)
	return result, err
}

func (e *entry) errNoTool(name string) error {
	return fault.New(fault.KindNotFound, tool.CodeUnknownTool, "%s has no tool %.100q", e.Name, name)
}

// call is the one way to a tool. Whether the caller may use it is settled before.
func (e *entry) call(ctx context.Context, userID, channel, name string, arguments jsontext.Value) (result Result, sent bool, err error) {
	switch arguments.Kind() {
	case 0, 'n':
		arguments = jsontext.Value("{}")
	case '{':
	default:
		return result, false, fault.Invalid("the arguments must be an object")
	}
	if err := e.checkEnabled(); err != nil {
		return result, false, err
	}
	target, err := e.target(userID, channel)
	if err != nil {
		return result, false, err
	}
	ctx, cancel := target.WithTimeout(ctx)
	defer cancel()
	err = e.service.pool.Use(ctx, target, func(conn *connection.Conn) error {
		offered, err := e.verify(ctx, conn, ownerOf(target.Key), name)
		if err == nil {
			result, err = conn.Call(ctx, offered, arguments)
			sent = !connection.Untouched(err)
		}
		return err
	})
	return result, sent, err
}

// verify returns a tool as the connection offers it, if that is as it was approved.
func (e *entry) verify(ctx context.Context, conn *connection.Conn, by owner, name string) (*connection.Tool, error) {
	began, pinned := time.Now(), e.tool(name)
	var since time.Time
	if pinned != nil {
		since = pinned.heldSince
	}
	listing, err := conn.Tools(ctx, since)
	if listing == nil {
		return nil, err
	}
	if offered := pinned.matching(listing, by); offered != nil {
		return offered, nil
	}
	// Either side may be behind, so nothing is refused before both are read again.
	listing, listErr := conn.Tools(ctx, began)
	if listing == nil {
		return nil, listErr
	}
	current, err := e.service.find(ctx, e.TenantID, e.ID)
	if err != nil {
		return nil, err
	}
	known := current.tool(name)
	switch offered := known.matching(listing, by); {
	case offered != nil:
		return offered, nil
	case known != nil && listing[known.approved.Name] != nil:
		return nil, fault.New(fault.KindConflict, CodeHeld,
			"%s has changed its description or schema, and is held back until an admin approves that with `dewee mcp approve %s`", known.registryName, current.Name)
	case listErr != nil:
		return nil, listErr
	}
	return nil, current.errNoTool(name)
}

// matching returns the listing's tool if it is the approved one, and no replica has seen it change since.
func (p *pin) matching(listing connection.Listing, by owner) *connection.Tool {
	if p == nil || (p.pending != nil && p.seenBy == by.String()) {
		return nil
	}
	if offered := listing[p.approved.Name]; digestOf(offered) == p.approved.Digest {
		return offered
	}
	return nil
}
