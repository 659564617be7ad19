// Package modeltest is a fake language model server that follows a script. It implements the
// streaming forms of OpenAI's Chat Completions API and Anthropic's Messages API, so the same script
// works for an HTTP provider and for the Claude CLI.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Request is a request to the model, in a form common to both APIs.
type Request struct {
	Model, Key, System string
	Messages           []Message // the user and assistant messages
	Tools              []string  // names, without the prefix that the Claude CLI adds to bridge tools
	Results            []string  // the results of the tool calls so far
	Header             http.Header
}

// Message is one message of the conversation.
type Message struct{ Role, Text string }

// Reply is the script's response to one request.
type Reply struct {
	Text  []string // sent chunk by chunk
	Calls []Call
	Wait  <-chan struct{} // if set, the stream waits on it after the first chunk
	Pause time.Duration   // between chunks
	Cut   bool            // abort the connection after Text

	// If Status is set, the server sends it with Body instead of a stream.
	Status int
	Body   string
	Header http.Header
}

// Call is a tool call, with its arguments as JSON.
type Call struct{ Name, Arguments string }

// Say returns a reply that streams these chunks of text.
func Say(chunks ...string) Reply { return Reply{Text: chunks} }

// Use returns a reply that calls one tool.
func Use(name, arguments string) Reply { return Reply{Calls: []Call{{name, arguments}}} }

// Refuse returns an error reply whose body is valid in both APIs.
func Refuse(status int, kind, message string) Reply {
	body, _ := json.Marshal(object{"type": "error", "error": object{"type": kind, "message": message}})
	return Reply{Status: status, Body: string(body), Header: http.Header{"Content-Type": {"application/json"}}}
}

// With adds a header to a reply.
func (r Reply) With(name, value string) Reply {
	header := http.Header{}
	maps.Copy(header, r.Header)
	header.Set(name, value)
	r.Header = header
	return r
}

// Model is a running fake model server.
type Model struct {
	URL     string // the origin, for the Claude CLI
	BaseURL string // the origin plus /v1, for an OpenAI-compatible provider

	script   func(Request) Reply
	mu       sync.Mutex
	requests []Request
}

// Start serves a script on loopback until the test ends. The script may be called concurrently.
func Start(tb testing.TB, script func(Request) Reply) *Model {
	tb.Helper()
	m := &Model{script: script}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", m.serve(func(s stream) dialect { return chatDialect{s} }))
	routes.Handle("POST /v1/messages", m.serve(func(s stream) dialect { return &messagesDialect{stream: s} }))
	server := httptest.NewServer(routes)
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL, m.BaseURL = server.URL, server.URL+"/v1"
	return m
}

// Requests returns the requests received so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// A dialect writes a reply in one API's events.
type dialect interface {
	begin(Request)
	text(chunk string)
	end(calls []Call)
}

func (m *Model) serve(newDialect func(stream) dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, err := parseRequest(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		m.mu.Lock()
		m.requests = append(m.requests, req)
		m.mu.Unlock()

		reply := m.script(req)
		maps.Copy(w.Header(), reply.Header)
		if reply.Status != 0 {
			w.WriteHeader(reply.Status)
			_, _ = io.WriteString(w, reply.Body)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		out := newDialect(stream{w})
		out.begin(req)
		for i, chunk := range reply.Text {
			if i > 0 {
				time.Sleep(reply.Pause)
			}
			out.text(chunk)
			if i == 0 && reply.Wait != nil {
				select {
				case <-reply.Wait:
				case <-r.Context().Done():
					return
				}
			}
		}
		if reply.Cut {
			panic(http.ErrAbortHandler)
		}
		out.end(reply.Calls)
	}
}

type object = map[string]any

type stream struct{ w http.ResponseWriter }

func (s stream) send(event string, data object) {
	if event != "" {
		data["type"] = event
		fmt.Fprintf(s.w, "event: %s\n", event)
	}
	encoded, _ := json.Marshal(data)
	fmt.Fprintf(s.w, "data: %s\n\n", encoded)
	_ = http.NewResponseController(s.w).Flush()
}

const bridgePrefix = "mcp__dewee-bridge__"

// parseRequest decodes a request of either API.
func parseRequest(r *http.Request) (Request, error) {
	var body struct {
		Model    string
		System   content
		Messages []struct {
			Role    string
			Content content
		}
		Tools []struct {
			Name     string
			Function struct{ Name string }
		}
	}
	raw, err := io.ReadAll(r.Body) // net/http detects a disconnect only once the body is read
	if err == nil {
		err = json.Unmarshal(raw, &body)
	}
	req := Request{Model: body.Model, System: body.System.text(), Header: r.Header}
	req.Key = r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	for _, tool := range body.Tools {
		req.Tools = append(req.Tools, strings.TrimPrefix(tool.Name, bridgePrefix)+tool.Function.Name)
	}
	for _, message := range body.Messages {
		for _, part := range message.Content {
			if part.Type == "tool_result" {
				req.Results = append(req.Results, part.Content.text())
			}
		}
		switch text := message.Content.text(); {
		case message.Role == "system":
			req.System += text
		case message.Role == "tool":
			req.Results = append(req.Results, text)
		case text != "":
			req.Messages = append(req.Messages, Message{message.Role, text})
		}
	}
	return req, err
}

// content is a message's content, which in JSON is either a string or a list of parts.
type content []struct {
	Type, Text string
	Content    content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"text": %s}]`, data)
	}
	type parts content
	return json.Unmarshal(data, (*parts)(c))
}

func (c content) text() string {
	var all []string
	for _, part := range c {
		if part.Text != "" {
			all = append(all, part.Text)
		}
	}
	return strings.Join(all, "\n")
}
