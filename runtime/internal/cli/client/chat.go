package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/sse"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// ListConversations returns a page of conversations, the last used first.
func (c *Client) ListConversations(ctx context.Context, filter chat.Filter) (chat.List, error) {
	return call[chat.List](ctx, c, http.MethodGet, "/v1/conversations"+query(filter), nil)
}

// GetConversation returns a conversation with a page of its turns.
func (c *Client) GetConversation(ctx context.Context, id string, page db.Page) (chat.Transcript, error) {
	return call[chat.Transcript](ctx, c, http.MethodGet, route("/v1/conversations/{id}", id)+query(page), nil)
}

// CancelTurn stops the running turn of a conversation.
func (c *Client) CancelTurn(ctx context.Context, id string) error {
	return c.exec(ctx, http.MethodPost, route("/v1/conversations/{id}/cancel", id))
}

// DeleteConversation deletes a conversation.
func (c *Client) DeleteConversation(ctx context.Context, id string, cond db.PreconditionQuery) error {
	return c.exec(ctx, http.MethodDelete, route("/v1/conversations/{id}", id)+query(cond))
}

// ErrCutOff means that a turn's stream ended before the turn did.
var ErrCutOff = errors.New("the connection closed before the answer ended")

// A TurnError is the failure of a turn that had begun.
type TurnError struct{ api.TurnFailure }

func (e *TurnError) Error() string { return e.Message }

// TakeTurn sends a message to an agent, and calls onEvent as the turn progresses.
// An error from onEvent ends the turn, and is returned.
func (c *Client) TakeTurn(ctx context.Context, agent string, question chat.Question, onEvent func(chat.Event) error) (answer chat.Answer, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, fault.Invalid("the message is not valid UTF-8")
	}
	header := http.Header{"Content-Type": {jsonType}, "Accept": {"text/event-stream"}}
	events, err := c.stream(ctx, route("/v1/agents/{agent}/turns", agent), header, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	defer events.Close()

	// The result is ErrCutOff unless an event ends the turn, so a read error needs no handling.
	outcome := ErrCutOff
	_ = sse.Read(events, maxResponseBytes, func(event sse.Event) error {
		if event.Malformed {
			return nil
		}
		done, err := c.handleTurnEvent(event, &answer, onEvent)
		if !done && err == nil {
			return nil
		}
		outcome = err
		return io.EOF // stop reading
	})
	return answer, outcome
}

// handleTurnEvent decodes one event, and reports whether it was the turn's answer.
func (c *Client) handleTurnEvent(event sse.Event, answer *chat.Answer, onEvent func(chat.Event) error) (done bool, err error) {
	switch event.Name {
	case api.EventDone:
		if json.Unmarshal(event.Data, answer) == nil {
			return true, nil
		}
	case api.EventError:
		var failure api.TurnFailure
		if json.Unmarshal(event.Data, &failure) == nil {
			return false, &TurnError{failure}
		}
	default:
		progress := chat.Event{Kind: chat.EventKind(event.Name)}
		if json.Unmarshal(event.Data, &progress) == nil {
			return false, onEvent(progress)
		}
	}
	return false, c.errNotDewee()
}
