package pages

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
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
