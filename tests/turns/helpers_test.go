// Package turns tests agents' turns from outside: the built programs, with a scripted model.
package turns

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

const (
	alice = "alice@example.test"
	bob   = "bob@example.test"
	carol = "carol@example.test"

	turnsPath = "/v1/agents/default/turns"
)

var (
	onLoopback = harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1"}
	firstID    = regexp.MustCompile(`"id":"([^"]+)"`)
)

// world is an instance whose agents use a model that does as its message says:
//
//	use TOOL ARGUMENTS   calls the tool, one for each such line, and answers with the results
//	                     (RUN stands for the first id in the last result, a last line "hold" holds, and "fail" fails)
//	hold                 says "Let me think", and the rest once released
//	loop                 calls a tool for ever
//	break                says "Half an", and its stream breaks
//	anything else        answers "You said: " and the message
type world struct {
	*harness.Instance

	model   *modeltest.Model
	release chan struct{}
}

func start(t *testing.T, options harness.Options) *world {
	options.Env = onLoopback.With(options.Env)
	return withModel(t, harness.Start(t, options))
}

func onBothDatabases(t *testing.T, test func(*testing.T, *world)) {
	harness.OnBothDatabases(t, harness.Options{Env: onLoopback}, func(t *testing.T, in *harness.Instance) { test(t, withModel(t, in)) })
}

func withModel(t *testing.T, in *harness.Instance) *world {
	w := &world{Instance: in, release: make(chan struct{})}
	w.model = modeltest.Start(t, w.obey)
	w.giveModel(in.Operator())
	return w
}

func (w *world) giveModel(admin harness.Client) {
	admin.Post("/v1/providers", object{"name": "local", "type": "openai", "base_url": w.model.BaseURL, "api_key": "test-key"}).OK()
	admin.Do(http.MethodPut, "/v1/default-models", object{"models": []string{"local/obedient"}}).OK()
}

func (w *world) obey(r modeltest.Request) modeltest.Reply {
	var message string
	for _, m := range r.Messages {
		if m.Role == "user" {
			message = m.Text
		}
	}
	switch lines := strings.Split(message, "\n"); {
	case len(r.Results) == len(lines)-1 && lines[len(r.Results)] == "hold":
		return modeltest.Reply{Text: []string{"Let me think", ". Done."}, Wait: w.release}
	case len(r.Results) == len(lines)-1 && lines[len(r.Results)] == "fail":
		return modeltest.Refuse(http.StatusBadRequest, "invalid_request_error", "no more")
	case message == "loop":
		return modeltest.Use("memory_search", `{"query":"again"}`)
	case message == "break":
		return modeltest.Reply{Text: []string{"Half an"}, Cut: true}
	case !strings.HasPrefix(message, "use "):
		return modeltest.Say("You said: ", message)
	case len(r.Results) < len(lines):
		words := strings.SplitN(lines[len(r.Results)], " ", 3)
		if strings.Contains(words[2], `"RUN"`) {
			words[2] = strings.Replace(words[2], "RUN", firstID.FindStringSubmatch(r.Results[len(r.Results)-1])[1], 1)
		}
		return modeltest.Use(words[1], words[2])
	}
	return modeltest.Say(strings.Join(r.Results, "\n"))
}

func (w *world) member(user string) harness.Client {
	return w.Client().As(w.Operator().CreateKey(user, "operator.write").Secret)
}

// use is a line that has the model call a tool.
func use(tool string, arguments object) string {
	encoded, _ := json.Marshal(arguments)
	return "use " + tool + " " + string(encoded)
}

// outcome is the body of a turn's answer or failure, or the data of one of its events.
type outcome struct {
	Text, Error, Code, Tool, Status string

	SessionID string `json:"session_id"`
	TraceID   string `json:"trace_id"`

	Acted     bool
	ToolCalls []outcome `json:"tool_calls"`
}

// calls summarises the tool calls. A * marks a call that had side effects.
func (o outcome) calls() string {
	var calls []string
	for _, call := range o.ToolCalls {
		calls = append(calls, call.Tool+":"+call.Status+map[bool]string{true: "*"}[call.Acted])
	}
	return strings.Join(calls, " ")
}

func question(sessionID string, lines ...string) object {
	return object{"message": strings.Join(lines, "\n"), "session_id": sessionID}
}

func ask(c harness.Client, sessionID string, lines ...string) (answer outcome) {
	c.Post(turnsPath, question(sessionID, lines...)).OK().Decode(&answer)
	return answer
}

func wantFailure(t *testing.T, response *harness.Response, status int, code string) (failure outcome) {
	t.Helper()
	if response.Want(status).Decode(&failure); failure.Code != code {
		t.Fatalf("want the code %s, got %s", code, response.Body)
	}
	return failure
}

// events is a turn that is being streamed.
type events struct {
	*harness.Stream
	outcome // of the start event

	t *testing.T
}

func stream(t *testing.T, c harness.Client, sessionID, message string) events {
	t.Helper()
	c = c.With("Accept", "text/event-stream")
	e := events{t: t, Stream: c.Open(c.Request(http.MethodPost, turnsPath, question(sessionID, message)))}
	e.outcome = e.want("start")
	return e
}

// hold returns a turn that has said its first words, and goes no further until it is released.
func hold(t *testing.T, c harness.Client, sessionID string) events {
	t.Helper()
	e := stream(t, c, sessionID, "hold")
	e.want("text")
	return e
}

// want reads the next event, which must have this name.
func (e events) want(name string) (data outcome) {
	e.t.Helper()
	event, _ := e.Next()
	for event.Comment != "" {
		event, _ = e.Next()
	}
	if event.Name != name || json.Unmarshal([]byte(event.Data), &data) != nil {
		e.t.Fatalf("want a %s event, got %+v", name, event)
	}
	return data
}

func (e events) wantError(code string) {
	e.t.Helper()
	if failure := e.want("error"); failure.Code != code || failure.TraceID != e.TraceID {
		e.t.Fatalf("want the code %s on the trace %s, got %+v", code, e.TraceID, failure)
	}
}

type traced struct {
	harness.Trace

	Spans []struct{ Kind, Name, Status, Reason, Text string }
}

// traceOf returns a trace once it has ended.
func traceOf(t *testing.T, c harness.Client, id string) (found traced) {
	t.Helper()
	harness.Eventually(t, "the trace ends", func() bool {
		c.Get("/v1/traces/" + id).OK().Decode(&found)
		return found.Status != "running"
	})
	return found
}

func (tr traced) steps() string {
	var steps []string
	for _, span := range tr.Spans {
		steps = append(steps, span.Kind+":"+span.Name+":"+span.Status)
	}
	return strings.Join(steps, " ")
}

// lastPrompt returns the conversation as the model last received it.
func (w *world) lastPrompt() string {
	requests := w.model.Requests()
	var said []string
	for _, m := range requests[len(requests)-1].Messages {
		said = append(said, m.Text)
	}
	return strings.Join(said, " | ")
}
