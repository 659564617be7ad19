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

// listedConversations is how many a page offers at a time.
const listedConversations = 15

type chatPages struct {
	turns     *chat.Service
	tenants   *tenant.Service
	providers *llm.Service
}

type chatPage struct {
	Agent   tenant.Agent
	Models  []string
	Earlier chat.List
	// Open is zero for a new conversation.
	Open chat.Transcript
}

// A shownCall is a tool call as the page shows it, whether the template or the script puts it there.
type shownCall struct {
	Label  string `json:"label"`
	Tone   string `json:"tone"`
	Detail string `json:"detail"`
}

var callTones = map[chat.CallStatus]string{
	chat.CallCompleted: "good", chat.CallHeld: "warn", chat.CallUnknown: "warn", chat.CallRefused: "bad", chat.CallFailed: "bad",
}

// Call is showCall for the template.
func (chatPage) Call(call chat.ToolCall) shownCall { return showCall(call) }

func showCall(call chat.ToolCall) shownCall {
	return shownCall{Label: call.Tool + ": " + call.Status.Words(), Tone: callTones[call.Status], Detail: cmp.Or(call.Error, call.Arguments)}
}

// Warning says what a turn that did not complete had done, if anything.
func (chatPage) Warning(calls chat.ToolCalls) string {
	if !calls.Acted() {
		return ""
	}
	return sentence(calls.Warning())
}

// Chat adds a member's conversations with each agent.
func (d *Dashboard) Chat(turns *chat.Service, tenants *tenant.Service, providers *llm.Service) {
	c := chatPages{turns, tenants, providers}
	d.Get("/agents/{agent}", c.show)
	d.Post("/agents/{agent}", throughAgent(c.send), c.show)
	d.Post("/agents/{agent}/forget", func(v *Visit) error {
		err := turns.Delete(v.Context(), v.Principal, v.Field("conversation"), v.precondition())
		err = overtaken(err, "nothing was deleted, because the conversation has gone on since you opened the page")
		return v.finish(err, agentPath(v.Param("agent")), "Deleted the conversation.")
	}, c.show)
}

func (c chatPages) show(v *Visit) error {
	ctx, p := v.Context(), v.Principal
	agent, err := c.tenants.Agent(ctx, p, v.Param("agent"))
	if err != nil {
		return err
	}
	behavior, behaviorErr := c.providers.Behavior(ctx, p, agent.Key)
	defaults, defaultsErr := c.providers.Defaults(ctx, p)
	earlier, err := c.turns.Conversations(ctx, p, chat.Filter{Page: db.Page{Cursor: v.Field("before"), Limit: listedConversations}, Agent: agent.Key})
	if err := cmp.Or(err, behaviorErr, defaultsErr); err != nil {
		return err
	}
	page := chatPage{Agent: agent, Models: behavior.Models, Earlier: earlier}
	if len(page.Models) == 0 {
		page.Models = defaults.Models
	}
	if id := v.Field("conversation"); id != "" {
		if page.Open, err = c.turns.Transcript(ctx, p, id, v.Page()); err != nil {
			return err
		}
		if page.Open.Agent != agent.Key {
			return fault.NotFound("that conversation is with another agent")
		}
	}
	return v.Render("chat", agent.Name, page)
}

// send streams a turn to the page's script. A plain form waits for its end.
func (c chatPages) send(v *Visit, caller access.Caller) error {
	request := chat.Request{
		Question: chat.Question{Message: v.Text("message"), SessionID: v.Field("conversation"), MessageID: v.Field("message_id")},
		Channel:  trace.ChannelDashboard, Address: v.address(), Client: v.R.UserAgent(),
	}
	// A turn has its own deadline, which may be later than the server's for a reply.
	http.NewResponseController(v.W).SetWriteDeadline(time.Time{}) //nolint:errcheck // only a client that has gone fails it
	if !httpx.AcceptsEvents(v.R) {
		answer, err := c.turns.Take(v.Context(), caller, request)
		if answer.ToolCalls.Acted() {
			err = nil // the conversation shows the failure; a refusal would offer the message to be sent again
		}
		return v.finish(err, agentPath(caller.Agent.Key)+"?conversation="+answer.SessionID, "")
	}

	events := httpx.NewStream(v.W)
	defer events.End()
	request.OnEvent = func(event chat.Event) { sendEvent(events, event) }
	switch answer, err := c.turns.Take(v.Context(), caller, request); {
	case err == nil:
		events.Send("done", chat.Event{Text: answer.Text})
	case errors.Is(err, chat.ErrAlreadySent):
		events.Send("sent", chat.Event{SessionID: answer.SessionID})
	default:
		events.Send("error", chat.Event{Text: sentence(v.explain(err).Message)})
	}
	return nil
}

func sendEvent(events *httpx.Stream, event chat.Event) {
	if event.Kind != chat.Used {
		events.Send(string(event.Kind), event)
		return
	}
	cutOff := *event.ToolCall
	if cutOff.Status == chat.CallRunning {
		cutOff.Status = cutOff.Unanswered()
	}
	events.Send(string(event.Kind), struct {
		Call  int       `json:"call"`
		Acted bool      `json:"acted"`
		Now   shownCall `json:"now"`
		// Last is what to show if the stream ends with no more news of the call.
		Last shownCall `json:"last"`
	}{event.Call, event.Acted, showCall(*event.ToolCall), showCall(cutOff)})
}
