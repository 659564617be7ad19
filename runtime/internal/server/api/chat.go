package api

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const conversationPath = "/v1/conversations/{id}"

// The events that end a turn's stream. Earlier events are named by chat.EventKind.
const (
	EventDone  = "done"
	EventError = "error"
)

// TurnFailure is the error response of a turn. If the turn had begun, it also has the turn's ids and
// the text streamed so far.
type TurnFailure struct {
	Message   string `json:"error"`
	Code      string `json:"code"`
	Text      string `json:"text,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	TraceID   string `json:"trace_id,omitempty"`

	ToolCalls chat.ToolCalls `json:"tool_calls,omitempty"`
	Acted     bool           `json:"acted,omitzero" doc:"A call had side effects, or may have had, so sending the message again may repeat them."`
}

// Chat adds the routes for turns and conversations.
func (a *API) Chat(turns *chat.Service, proxies httpx.Proxies) {
	type turnInput struct {
		AgentPath

		Body chat.Question
	}
	handleRaw(a, a.turnRoute(), func(_ context.Context, c access.Caller, in *turnInput) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(hctx huma.Context) {
			r, w := humachi.Unwrap(hctx)
			a.takeTurn(w, r, turns, c, chat.Request{
				Question: in.Body, Channel: trace.ChannelAPI, Address: proxies.CallerAddress(r), Client: r.UserAgent(),
			})
		}}, nil
	})

	type ConversationPath struct {
		ID string `path:"id" doc:"The session_id."`
	}
	type deleteInput struct {
		ConversationPath
		db.PreconditionQuery
	}
	type transcriptInput struct {
		ConversationPath
		db.Page
	}
	handle(a, route{method: http.MethodGet, path: "/v1/conversations", summary: "List conversations"},
		func(ctx context.Context, c access.Caller, filter *chat.Filter) (chat.List, error) {
			return turns.Conversations(ctx, c.Principal, *filter)
		})
	handle(a, route{method: http.MethodGet, path: conversationPath, summary: "Get a conversation"},
		func(ctx context.Context, c access.Caller, in *transcriptInput) (chat.Transcript, error) {
			return turns.Transcript(ctx, c.Principal, in.ID, in.Page)
		})
	handleRaw(a, route{method: http.MethodPost, path: conversationPath + "/cancel", summary: "Cancel a turn", scope: access.OperatorWrite, status: http.StatusNoContent},
		func(ctx context.Context, c access.Caller, in *ConversationPath) (*struct{}, error) {
			return nil, turns.Cancel(ctx, c.Principal, in.ID)
		})
	handleRaw(a, route{method: http.MethodDelete, path: conversationPath, summary: "Delete a conversation", scope: access.OperatorWrite, status: http.StatusNoContent},
		func(ctx context.Context, c access.Caller, in *deleteInput) (*struct{}, error) {
			return nil, turns.Delete(ctx, c.Principal, in.ID, in.Precondition())
		})
}

func (a *API) turnRoute() route {
	schemas := a.huma.OpenAPI().Components.Schemas
	responses := map[string]*huma.Response{
		"200": {Description: "The answer or, if Accept asks for them, the events start, text and tool, and then done or error.", Content: map[string]*huma.MediaType{
			"application/json":  {Schema: schemas.Schema(reflect.TypeFor[chat.Answer](), true, "")},
			"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}},
		}},
		"default": {Description: "Error", Content: map[string]*huma.MediaType{
			"application/json": {Schema: schemas.Schema(reflect.TypeFor[TurnFailure](), true, "")},
		}},
	}
	return route{method: http.MethodPost, path: "/v1/agents/{agent}/turns", summary: "Take a turn", scope: access.OperatorWrite, longLived: true, responses: responses}
}

func (a *API) takeTurn(w http.ResponseWriter, r *http.Request, turns *chat.Service, caller access.Caller, request chat.Request) {
	events := httpx.NewStream(w)
	defer events.Close()
	if httpx.AcceptsEvents(r) {
		request.OnEvent = func(event chat.Event) { events.Send(string(event.Kind), event) }
	}
	// Clear the server's write deadline. A turn has its own deadline, which may be later.
	http.NewResponseController(w).SetWriteDeadline(time.Time{}) //nolint:errcheck // fails only if the client has gone
	answer, err := turns.RunTurn(r.Context(), caller, request)
	if err == nil {
		finishTurn(w, events, EventDone, http.StatusOK, answer)
		return
	}
	failure := a.toFault(r.Context(), err)
	maps.Copy(w.Header(), httpx.FaultHeaders(failure))
	finishTurn(w, events, EventError, httpx.Status(failure.Kind), TurnFailure{
		Message: failure.Message, Code: failure.Code, Text: answer.Text, SessionID: answer.SessionID, TraceID: answer.TraceID,
		ToolCalls: answer.ToolCalls, Acted: answer.ToolCalls.Acted(),
	})
}

// finishTurn sends value as the last event if a stream has begun, and otherwise as a JSON response.
func finishTurn(w http.ResponseWriter, events *httpx.Stream, event string, status int, value any) {
	if events.Started() {
		events.Send(event, value)
		return
	}
	http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTimeout)) //nolint:errcheck // fails only if the client has gone
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true)) //nolint:errcheck // likewise
}
