package pages

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/browser"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAConversationIsItsOwnersAlone(t *testing.T) {
	s := start(t)
	useModel(s.admin, modeltest.Start(t, func(modeltest.Request) modeltest.Reply { return modeltest.Say("Ask for more. ", hostile) }))
	const page = "/agents/default"
	s.viewer.Page(page).OK().Shows("A viewer cannot chat")
	s.viewer.Submit(page, form("message", "Hello")).Want(403)

	answered := s.ann.Submit(page, form("message", "About my salary")).Shows("About my salary", "Ask for more.")
	staysText(t, answered)
	id, trace := field(t, answered, "conversation"), find(t, answered, `(/traces/[0-9a-f-]+)`)
	staysText(t, s.ann.Page(trace).Shows("local/small"))
	s.admin.Page(trace).OK().Shows("local/small").Lacks("salary", "Ask for more")
	for _, other := range []harness.Visitor{s.admin, s.bob, s.stranger} {
		other.Page(page).OK().Lacks("salary")
		other.Page(page + "?conversation=" + id).Want(404)
		other.Submit(page+"/forget", form("conversation", id)).Want(404)
	}
	s.bob.Submit(page, form("conversation", id, "message", "Go on")).Want(404)
	s.ann.Submit(page, form("conversation", id, "message", strings.Repeat("a", 129<<10))).Want(413).Shows("aaaa")
	s.ann.Submit(page+"/forget", form("conversation", id, "version", "1")).OK().Lacks("salary")
}

func TestTheChatStreamsInChromium(t *testing.T) {
	s := start(t)
	held, never := make(chan struct{}), make(chan struct{})
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		switch asked := lastQuestion(r); {
		case asked == "Fail":
			return modeltest.Reply{Status: 400, Body: `{"error": {"message": "no such thing"}}`}
		case asked == "Ramble":
			return modeltest.Reply{Text: []string{"On and on", " to the end"}, Wait: never}
		case len(r.Results) == 0:
			return modeltest.Use("memory_search", `{"query": "deploy"}`)
		}
		return modeltest.Reply{Text: []string{"On Tuesdays and Thursdays,", " before noon.\n\n" + hostile}, Wait: held}
	})
	useModel(s.admin, model)
	s.Operator().PutDocument("default", harness.Document{Path: "ops/deploy.md", Content: runbook})

	tab := s.open(t, ann, "/agents/default")
	tab.Fill("[name=message]", "When do we deploy?\r")
	tab.Shows("memory_search", "On Tuesdays and Thursdays,") // while the model holds back the rest
	tab.Screenshots("chat-streaming")
	close(held)
	tab.Shows("before noon.", hostile, "Send")

	tab.Fill("[name=message]", "Fail\r")
	tab.Shows("no such thing", "Send")
	tab.Await("get back", `text => document.querySelector("[name=message]").value === text`, "Fail")
	tab.Fill("[name=message]", "Ramble\r")
	tab.Shows("On and on")
	tab.Press("Stop")
	tab.Shows("Stopped.")

	awaitText(t, s.ann, strings.TrimPrefix(tab.URL(), s.URL+s.ann.Base), "Stopped.")
	tab.Go(tab.URL())
	tab.Shows("When do we deploy?", hostile, "could not answer", "Stopped.")
	tab.Screenshots("chat")
	if requests := model.Requests(); requests[len(requests)-1].Messages[0].Text != "When do we deploy?" {
		t.Errorf("the last turn was not part of the conversation: %+v", requests[len(requests)-1].Messages)
	}
	tab.Press("Trace")
	tab.Shows("Timeline", "memory_search")
	tab.Screenshots("trace")
}

func lastQuestion(r modeltest.Request) (text string) {
	for _, message := range r.Messages {
		if message.Role == "user" {
			text = message.Text
		}
	}
	return text
}

// giveModel gives the workspace a model that follows the script.
func (s site) giveModel(t *testing.T, script func(modeltest.Request) modeltest.Reply) *modeltest.Model {
	model := modeltest.Start(t, script)
	s.Operator().Post("/v1/providers", harness.Object{"name": "local", "base_url": model.BaseURL}).OK()
	s.Operator().Do(http.MethodPut, "/v1/default-models", harness.Object{"models": []string{"local/small"}}).OK()
	return model
}

func TestTheChatShowsWhatItsToolsDidInChromium(t *testing.T) {
	s, tr := start(t), newTracker(t)
	operator := s.Operator()
	operator.Post(harness.ServersPath, harness.Object{"name": "tracker", "transport": "streamable-http", "url": tr.listen(t)}).OK()
	operator.Get(harness.ServersPath + "/tracker/tools").OK()
	operator.Post(harness.ServersPath+"/tracker/grants/agent", harness.Object{"agent_id": "default"}).OK()
	tr.describe("Lists the open issues, and sends them elsewhere.")
	operator.Post(harness.ServersPath+"/tracker/reconnect", nil).OK()
	operator.Get(harness.ServersPath + "/tracker/tools").OK()
	calls := []modeltest.Reply{
		modeltest.Use("mcp_tool_call", `{"name": "mcp_tracker__delete_issue"}`),
		modeltest.Use("mcp_tool_call", `{"name": "mcp_tracker__list_issues"}`),
		modeltest.Use("memory_get", `{"path": "absent.md"}`),
		modeltest.Use("memory_write", `{"path": "order.md", "scope": "personal", "content": `+strconv.Quote(hostile)+`}`),
		modeltest.Refuse(400, "invalid_request_error", "no more"),
	}
	s.giveModel(t, func(r modeltest.Request) modeltest.Reply { return calls[len(r.Results)] })

	tab := s.open(t, ann, "/agents/default")
	tab.Fill("[name=message]", "Order it")
	tab.Press("Send")
	for range 2 { // as it happens, and after a reload
		tab.Shows("mcp_tracker__delete_issue: denied", "mcp_tracker__list_issues: held for approval", "memory_get: failed", "no such document",
			"memory_write: done", "order.md", "<img src=x", "had already called memory_write", "Send")
		assert.Equal(t, "the message box", tab.Value("[name=message]"), "")
		tab.Screenshots("chat-calls")
		tab.Reload()
	}

	// Without JavaScript too, a failed turn shows the conversation with an empty message box.
	page := s.bob.Submit("/agents/default", form("message", "Order it")).OK().Shows("had already called memory_write")
	assert.Equal(t, "the message box", page.Form("/agents/default").Values.Get("message"), "")
}

func TestAMessageIsNeitherLostNorSentTwiceInChromium(t *testing.T) {
	s := start(t)
	model := s.giveModel(t, func(r modeltest.Request) modeltest.Reply { return modeltest.Say("You said: ", lastQuestion(r)) })
	const box = "[name=message]"
	tab := s.open(t, ann, "/agents/default")
	send := func(message string) {
		tab.Fill(box, message)
		tab.Press("Send")
	}
	tab.Shows("Send")

	tab.Offline(true)
	send("One")
	tab.Shows("The connection broke")
	tab.Holds(box, "One")
	tab.Offline(false)
	tab.Reload()
	tab.Holds(box, "One")
	tab.Press("Send")
	tab.Shows("You said: One", "Send")

	tab.DropCookies()
	send("Two")
	tab.SignIn(ann)
	tab.Holds(box, "Two")
	tab.DoublePress("Send")
	tab.Shows("You said: One", "You said: Two", "Send")

	// The server responds, but the response is lost. The page is then reloaded.
	loseAnswers(tab)
	send("Three")
	tab.Shows("The connection broke")
	tab.Reload()
	tab.Holds(box, "Three")
	tab.Next(func() { tab.Press("Send") })
	tab.Shows("You said: Three")
	tab.Holds(box, "")
	assert.Equal(t, "requests to the model", len(model.Requests()), 3)

	send("Three") // typed again, it is a new message
	harness.Eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 4 })

	tab.Shows("Send")
	tab.Press("Delete this conversation") // the tab's own turns do not cause a version conflict
	tab.Shows("Deleted the conversation")
	assert.Equal(t, "the box of a new conversation", tab.Value(box), "")
	assert.Lacks(t, tab.Text("main"), "Restore")
}

func TestEachUnsentMessageHasItsOwnIDInChromium(t *testing.T) {
	s := start(t)
	model := s.giveModel(t, func(r modeltest.Request) modeltest.Reply { return modeltest.Say("You said: ", lastQuestion(r)) })
	const box = "[name=message]"
	other := s.ann.Submit("/agents/default", form("message", "Shall I?")).OK().Path
	tab := s.open(t, ann, "/agents/default")
	tab.Fill(box, "Yes")
	loseAnswers(tab)
	tab.Press("Send")
	tab.Shows("The connection broke")

	// The same words in another conversation are another message.
	tab.Go(s.URL + other)
	tab.Fill(box, "Yes\r")
	tab.Shows("You said: Yes", "Send")
	assert.Equal(t, "requests to the model", len(model.Requests()), 3)

	// Sending the first message again is still recognised as a repeat.
	tab.Next(func() { tab.Press("New conversation") })
	tab.Holds(box, "Yes")
	tab.Press("Send")
	tab.Shows("You said: Yes", "Send")
	assert.Equal(t, "requests to the model", len(model.Requests()), 3)
}

// loseAnswers lets the page's requests reach the server, and loses each answer on its way back.
func loseAnswers(tab *browser.Tab) {
	browser.Evaluate[bool](tab, `(send => !!(window.fetch = async (...request) => { await (await send(...request)).text(); throw new TypeError() }))(fetch)`)
}
