package chat

import (
	"cmp"
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

const (
	// toolPageSize and toolPageBytes keep a page of results small enough for a model to read.
	toolPageSize  = 20
	toolPageBytes = 32 << 10
)

type listInput struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the last list."`
}

type listOutput struct {
	Sessions   []Conversation `json:"sessions"`
	Current    string         `json:"current" jsonschema:"The session_id of this conversation."`
	NextCursor string         `json:"next_cursor,omitempty"`
}

type statusInput struct {
	SessionID string `json:"session_id,omitempty" jsonschema:"Left out, this conversation."`
}

type statusOutput struct {
	Session      Conversation `json:"session"`
	InputTokens  int64        `json:"input_tokens" jsonschema:"Over all its finished turns."`
	OutputTokens int64        `json:"output_tokens"`
}

type historyInput struct {
	SessionID string `json:"session_id,omitempty" jsonschema:"Left out, this conversation."`
	From      int    `json:"from,omitzero" minimum:"1" default:"1" jsonschema:"The position of the first turn to read."`
}

type historyOutput struct {
	Turns    []Turn `json:"turns"`
	NextFrom int    `json:"next_from,omitzero" jsonschema:"Where to go on, if there is more."`
}

func (s *Service) sessionTools() []*tool.Tool {
	spec := func(name, title, description string) tool.Spec {
		return tool.Spec{
			Name: name, Title: title, Description: description,
			Exposure: tool.Exposure{tool.Bridge: access.OperatorRead}, ReadOnly: true, Personal: tool.NeedsPersonal,
		}
	}
	return []*tool.Tool{
		tool.New(spec("sessions_list", "List conversations",
			"List your conversations with this user, the last used first. Use it when they refer to an earlier one."), s.listSessions),
		tool.New(spec("session_status", "Conversation status",
			"Show when a conversation with this user began, how many turns and tokens it has taken, and how its last turn ended."), s.sessionStatus),
		tool.New(spec("sessions_history", "Read a conversation",
			"Read the messages and answers of a conversation with this user, oldest first. It also reaches the early part of this one, if that is long."), s.sessionHistory),
	}
}

func (s *Service) listSessions(ctx context.Context, call *tool.Call, input listInput) (listOutput, error) {
	page := db.Page{Cursor: text.Truncate(input.Cursor, 100), Limit: toolPageSize}
	list, err := s.Conversations(ctx, call.Principal, Filter{Page: page, Agent: call.Agent.ID})
	return listOutput{Sessions: list.Conversations, Current: turnFromContext(ctx).conversationID, NextCursor: list.NextCursor}, err
}

// findSession finds one of the user's own conversations with this agent. The operator may read
// other users' conversations, but a model that acts for the operator may not.
func (s *Service) findSession(ctx context.Context, call *tool.Call, id string) (Conversation, error) {
	p := call.Principal
	p.Operator = false
	row, err := findConversation(ctx, s.db, p, cmp.Or(text.Truncate(id, 100), turnFromContext(ctx).conversationID))
	if err == nil && row.Agent != call.Agent.Key {
		return Conversation{}, fault.NotFound("conversation not found")
	}
	return row.toConversation(), err
}

func (s *Service) sessionStatus(ctx context.Context, call *tool.Call, input statusInput) (status statusOutput, err error) {
	if status.Session, err = s.findSession(ctx, call, input.SessionID); err != nil {
		return status, err
	}
	err = s.db.QueryRowxContext(ctx, `SELECT SUM(input_tokens), SUM(output_tokens) FROM turns WHERE conversation_id = $1`, status.Session.ID).
		Scan(&status.InputTokens, &status.OutputTokens)
	return status, err
}

func (s *Service) sessionHistory(ctx context.Context, call *tool.Call, input historyInput) (page historyOutput, err error) {
	session, err := s.findSession(ctx, call, input.SessionID)
	if err != nil {
		return page, err
	}
	after := min(max(input.From-1, 0), MaxTurns)
	page.Turns, err = s.readTurns(ctx, session.ID, after, toolPageSize, toolPageBytes)
	for i := range page.Turns {
		page.Turns[i].Message, page.Turns[i].Answer = truncateText(page.Turns[i].Message), truncateText(page.Turns[i].Answer)
	}
	if read := after + len(page.Turns); read < session.TurnCount {
		page.NextFrom = read + 1
	}
	return page, err
}

func truncateText(s string) string {
	if len(s) <= toolPageBytes {
		return s
	}
	return text.Truncate(s, toolPageBytes) + "\n[cut here]"
}
