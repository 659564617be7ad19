package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const conversationsPerPage = 15

type chatPages struct {
	turns     *chat.Service
	providers *llm.Service
}

type chatPage struct {
	Agent  tenant.Agent
	Models []string
	Recent chat.List
	// Current is the conversation being shown. It is zero for a new one.
	Current chat.Transcript
}

// A toolCallView is a tool call ready for display, by the template or by chat.js.
type toolCallView struct {
	Label  string `json:"label"`
	Class  string `json:"tone"`
	Detail string `json:"detail"`
}

var callClasses = map[chat.CallStatus]string{
	chat.CallCompleted: "good", chat.CallHeld: "warn", chat.CallUnknown: "warn", chat.CallRefused: "bad", chat.CallFailed: "bad",
}

// Call lets the template use newToolCallView.
func (chatPage) Call(call chat.ToolCall) toolCallView { return newToolCallView(call) }

func newToolCallView(call chat.ToolCall) toolCallView {
	return toolCallView{Label: call.Tool + ": " + call.Status.Label(), Class: callClasses[call.Status], Detail: cmp.Or(call.Error, call.Arguments)}
}

// Warning describes the side effects of a turn that did not complete, or returns "" if it had none.
func (chatPage) Warning(calls chat.ToolCalls) string {
	if !calls.Acted() {
		return ""
	}
	return sentence(calls.Warning())
}

// Chat adds the page on which a member talks to an agent.
func (d *Dashboard) Chat(turns *chat.Service, providers *llm.Service) {
	c := chatPages{turns, providers}
	d.Get("/agents/{agent}", c.show)
	d.Post("/agents/{agent}", withAgent(c.send), c.show)
	d.Post("/agents/{agent}/forget", func(r *Request) error {
		err := turns.Delete(r.Context(), r.Principal, r.Field("conversation"), r.precondition())
		err = rewordConflict(err, "nothing was deleted, because the conversation has gone on since you opened the page")
		return r.finish(err, agentPath(r.Param("agent")), "Deleted the conversation.")
	}, c.show)
}

func (c chatPages) show(r *Request) error {
	ctx, p := r.Context(), r.Principal
	agent, err := r.d.Tenants.Agent(ctx, p, r.Param("agent"))
	if err != nil {
		return err
	}
	behavior, behaviorErr := c.providers.Behavior(ctx, p, agent.Key)
	defaults, defaultsErr := c.providers.Defaults(ctx, p)
	recent, err := c.turns.Conversations(ctx, p, chat.Filter{Page: db.Page{Cursor: r.Field("before"), Limit: conversationsPerPage}, Agent: agent.Key})
	if err := cmp.Or(err, behaviorErr, defaultsErr); err != nil {
		return err
	}
	page := chatPage{Agent: agent, Models: behavior.Models, Recent: recent}
	if len(page.Models) == 0 {
		page.Models = defaults.Models
	}
	if id := r.Field("conversation"); id != "" {
		if page.Current, err = c.turns.Transcript(ctx, p, id, r.Pagination()); err != nil {
			return err
		}
		if page.Current.Agent != agent.Key {
			return fault.NotFound("that conversation is with another agent")
		}
	}
	return r.Render("chat", agent.Name, page)
}

// send runs a turn, and streams its events to chat.js. A browser without JavaScript is redirected when the turn
// ends.
func (c chatPages) send(r *Request, caller access.Caller) error {
	req := chat.Request{
		Question: chat.Question{Message: r.Text("message"), SessionID: r.Field("conversation"), MessageID: r.Field("message_id")},
		Channel:  trace.ChannelDashboard, Address: r.clientAddress(), Client: r.HTTP.UserAgent(),
	}
	// A turn has its own deadline, which may be later than the server's write deadline.
	http.NewResponseController(r.W).SetWriteDeadline(time.Time{}) //nolint:errcheck // fails only if the client has gone
	if !httpx.AcceptsEvents(r.HTTP) {
		answer, err := c.turns.RunTurn(r.Context(), caller, req)
		if answer.ToolCalls.Acted() {
			err = nil // the conversation shows the error; refilling the form would invite repeating the tool calls
		}
		return r.finish(err, agentPath(caller.Agent.Key)+"?conversation="+answer.SessionID, "")
	}

	events := httpx.NewStream(r.W)
	defer events.Close()
	req.OnEvent = func(event chat.Event) { sendEvent(events, event) }
	switch answer, err := c.turns.RunTurn(r.Context(), caller, req); {
	case err == nil:
		events.Send("done", chat.Event{Text: answer.Text})
	case errors.Is(err, chat.ErrAlreadySent):
		events.Send("sent", chat.Event{SessionID: answer.SessionID})
	default:
		events.Send("error", chat.Event{Text: sentence(r.clientError(err).Message)})
	}
	return nil
}

func sendEvent(events *httpx.Stream, event chat.Event) {
	if event.Kind != chat.EventTool {
		events.Send(string(event.Kind), event)
		return
	}
	interrupted := *event.ToolCall
	if interrupted.Status == chat.CallRunning {
		interrupted.Status = interrupted.InterruptedStatus()
	}
	events.Send(string(event.Kind), struct {
		Call  int          `json:"call"`
		Acted bool         `json:"acted"`
		Now   toolCallView `json:"now"`
		// Last is what to show if the stream ends before the call's next event.
		Last toolCallView `json:"last"`
	}{event.Call, event.Acted, newToolCallView(*event.ToolCall), newToolCallView(interrupted)})
}
