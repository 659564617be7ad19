package chat

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

const (
	userOwnerPrefix = "user:"
	// maxPageBytes is a soft limit on the text in one page of turns.
	maxPageBytes = 4 << 20

	selectConversations = `
		SELECT c.id, c.owner, a.key AS agent, c.channel, c.title, c.turn_count, c.last_turn_id, c.created_at, c.updated_at,
			t.status, t.reason
		FROM conversations c JOIN agents a ON a.id = c.agent_id JOIN turns t ON t.id = c.last_turn_id`
)

// ownerOf returns the owner of p's conversations: p's user, or p's key if there is no user.
func ownerOf(p access.Principal) string {
	if p.UserID != "" {
		return userOwnerPrefix + p.UserID
	}
	return "key:" + p.KeyID
}

// Conversation is a user's turns with one agent.
type Conversation struct {
	ID        string       `json:"session_id" db:"id"`
	Agent     string       `json:"agent" db:"agent"`
	UserID    string       `json:"user_id,omitempty" db:"-"`
	Channel   string       `json:"channel" db:"channel" doc:"Where it began."`
	Title     string       `json:"title" db:"title" doc:"The start of its first message."`
	TurnCount int          `json:"turn_count" db:"turn_count" doc:"Also its version, for expected_version."`
	Status    trace.Status `json:"status" db:"status" enum:"running,completed,error,cancelled" doc:"Of its last turn."`
	Reason    string       `json:"reason,omitempty" db:"reason" doc:"A code for why its last turn failed."`
	CreatedAt db.Time      `json:"created_at" db:"created_at"`
	UpdatedAt db.Time      `json:"updated_at" db:"updated_at"`
}

type conversationRow struct {
	Conversation

	Owner      string `db:"owner"`
	LastTurnID string `db:"last_turn_id"`
}

func (r conversationRow) toConversation() Conversation {
	if userID, ok := strings.CutPrefix(r.Owner, userOwnerPrefix); ok {
		r.UserID = userID
	}
	return r.Conversation
}

// Turn is a message and its answer.
type Turn struct {
	Position     int          `json:"position" db:"position" doc:"From 1."`
	TraceID      string       `json:"trace_id" db:"id"`
	Message      string       `json:"message" db:"message"`
	Answer       string       `json:"text" db:"answer" doc:"The answer, or as much as there was of it."`
	Status       trace.Status `json:"status" db:"status" enum:"running,completed,error,cancelled"`
	Reason       string       `json:"reason,omitempty" db:"reason"`
	ToolCalls    ToolCalls    `json:"tool_calls,omitempty" db:"tool_calls"`
	Model        string       `json:"model,omitempty" db:"model" doc:"The last that was tried."`
	InputTokens  int64        `json:"input_tokens" db:"input_tokens"`
	OutputTokens int64        `json:"output_tokens" db:"output_tokens"`
	StartedAt    db.Time      `json:"started_at" db:"started_at"`
	FinishedAt   db.Time      `json:"finished_at,omitzero" db:"finished_at"`
}

// Filter narrows a list of conversations.
type Filter struct {
	db.Page

	Agent  string `query:"agent" doc:"Only those with this agent, by key or id."`
	UserID string `query:"user_id" doc:"Whose to list, for the gateway token. The caller's, if left out."`
}

// List is a page of conversations, most recently used first.
type List struct {
	Conversations []Conversation `json:"conversations"`
	NextCursor    string         `json:"next_cursor,omitempty"`
}

// Transcript is a conversation with a page of its turns, oldest first.
type Transcript struct {
	Conversation

	Turns      []Turn `json:"turns"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// Conversations lists the caller's conversations. The operator may list another user's with filter.UserID.
func (s *Service) Conversations(ctx context.Context, p access.Principal, filter Filter) (List, error) {
	userID, err := access.ParseUserID(filter.UserID)
	if err := cmp.Or(p.Require(access.OperatorRead), err); err != nil {
		return List{}, err
	}
	if userID != "" {
		if !p.CanSee(userID) {
			return List{}, fault.Forbidden("conversations are for their user and the gateway token alone")
		}
		p.UserID = userID
	}
	var rows []conversationRow
	err = s.db.SelectContext(ctx, &rows, selectConversations+`
		WHERE c.tenant_id = $1 AND c.owner = $2 AND $3 IN ('', a.key, a.id) AND c.last_turn_id < $4
		ORDER BY c.last_turn_id DESC LIMIT $5`,
		p.TenantID, ownerOf(p), strings.ToLower(strings.TrimSpace(filter.Agent)), filter.Before(), filter.QueryLimit())
	var list List
	rows, list.NextCursor = db.TrimPage(filter.Page, rows, func(r conversationRow) string { return r.LastTurnID })
	for _, row := range rows {
		list.Conversations = append(list.Conversations, row.toConversation())
	}
	return list, err
}

// findConversation returns a conversation that p may see. Any other is reported as not found.
func findConversation(ctx context.Context, q db.Querier, p access.Principal, id string) (row conversationRow, err error) {
	err = q.GetContext(ctx, &row, selectConversations+` WHERE c.id = $1 AND c.tenant_id = $2 AND ($3 OR c.owner = $4)`,
		id, p.TenantID, p.Operator, ownerOf(p))
	return row, db.OrNotFound(err, "conversation not found")
}

// Transcript returns a conversation with one page of its turns.
func (s *Service) Transcript(ctx context.Context, p access.Principal, id string, page db.Page) (Transcript, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Transcript{}, err
	}
	after, err := strconv.ParseInt(cmp.Or(page.Cursor, "0"), 10, 32)
	if err != nil {
		return Transcript{}, fault.Invalid("the cursor is not one that this server gave")
	}
	row, err := findConversation(ctx, s.db, p, id)
	if err != nil {
		return Transcript{}, err
	}
	transcript := Transcript{Conversation: row.toConversation()}
	transcript.Turns, err = s.readTurns(ctx, id, int(after), page.QueryLimit()-1, maxPageBytes)
	if last := len(transcript.Turns) - 1; last >= 0 && transcript.Turns[last].Position < row.TurnCount {
		transcript.NextCursor = strconv.Itoa(transcript.Turns[last].Position)
	}
	return transcript, err
}

// readTurns returns up to count turns whose position is greater than after, oldest first. It stops early
// once the turns that it has read hold size bytes or more.
func (s *Service) readTurns(ctx context.Context, conversationID string, after, count, size int) (turns []Turn, err error) {
	rows, err := s.db.QueryxContext(ctx, `
		SELECT position, id, message, answer, status, reason, tool_calls, model, input_tokens, output_tokens, started_at, finished_at
		FROM turns WHERE conversation_id = $1 AND position > $2 ORDER BY position LIMIT $3`, conversationID, after, count)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for size > 0 && rows.Next() {
		var turn Turn
		if err := rows.StructScan(&turn); err != nil {
			return nil, err
		}
		if turn.Status != trace.Running {
			turn.ToolCalls.markInterrupted()
		}
		turns, size = append(turns, turn), size-len(turn.Message)-len(turn.Answer)-len(turn.ToolCalls.encode())
	}
	return turns, rows.Err()
}

// Cancel stops the conversation's running turn, if any, even if another replica is running it.
func (s *Service) Cancel(ctx context.Context, p access.Principal, id string) error {
	row, err := s.findForWrite(ctx, p, id)
	if err == nil {
		err = s.db.Write(ctx, func(tx *db.Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE turns SET cancel_asked = TRUE WHERE id = $1 AND lease_until > 0`, row.LastTurnID)
			return err
		})
	}
	if err == nil {
		s.active.cancel(row.LastTurnID)
	}
	return err
}

func (s *Service) findForWrite(ctx context.Context, p access.Principal, id string) (conversationRow, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return conversationRow{}, err
	}
	return findConversation(ctx, s.db, p, id)
}
