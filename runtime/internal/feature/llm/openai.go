package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	chatPath        = "/chat/completions"
	maxRefusalBytes = 64 << 10
)

type chatRequest struct {
	Model         string        `json:"model"`
	Messages      []chatMessage `json:"messages"`
	Tools         []chatTool    `json:"tools,omitempty"`
	Stream        bool          `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type chatMessage struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	// Reasoning goes back with the tool calls that it led to, as DeepSeek requires.
	Reasoning *string `json:"reasoning_content,omitzero"`
	// Details does too: OpenRouter puts the signatures that Gemini and Claude require there.
	Details []thought `json:"reasoning_details,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	// Extra holds Gemini's signature of the call, which must go back unchanged.
	Extra jsontext.Value `json:"extra_content,omitempty"`
}

type chatTool struct {
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters,omitempty"`
}

func newChatRequest(a *asking) *chatRequest {
	chat := &chatRequest{Model: a.model.id, Stream: true}
	chat.StreamOptions.IncludeUsage = true
	if a.Guidance != "" {
		chat.Messages = append(chat.Messages, chatMessage{Role: "system", Content: a.Guidance})
	}
	for _, earlier := range a.History {
		chat.Messages = append(chat.Messages, chatMessage{Role: string(earlier.Role), Content: earlier.Text})
	}
	chat.Messages = append(chat.Messages, chatMessage{Role: string(User), Content: a.Message})
	for _, tool := range a.Tools {
		chat.Tools = append(chat.Tools, chatTool{"function", chatFunction{tool.Name, tool.Description, tool.InputSchema}})
	}
	return chat
}

// askOpenAI asks again with the results of the model's tool calls, until it makes none.
func (s *Service) askOpenAI(ctx context.Context, a *asking) error {
	chat := newChatRequest(a)
	for {
		reply, err := s.complete(ctx, a, chat)
		if err != nil || len(reply.ToolCalls) == 0 {
			return err
		}
		chat.Messages = append(chat.Messages, reply)
		for i := range reply.ToolCalls {
			if err := ctx.Err(); err != nil {
				return err
			}
			call := &reply.ToolCalls[i]
			chat.Messages = append(chat.Messages, chatMessage{Role: "tool", ToolCallID: call.ID, Content: call.run(ctx, a)})
		}
	}
}

func (call *chatCall) run(ctx context.Context, a *asking) string {
	call.Function.Arguments = cmp.Or(strings.TrimSpace(call.Function.Arguments), "{}")
	arguments := jsontext.Value(call.Function.Arguments)
	if !arguments.IsValid() || arguments.Kind() != '{' {
		call.Function.Arguments = "{}" // servers refuse a conversation that holds broken arguments
		return "The tool was not called, since its arguments were not a JSON object."
	}
	return a.CallTool(ctx, call.Function.Name, arguments)
}

// complete makes one request, and streams its text.
func (s *Service) complete(ctx context.Context, a *asking, chat *chatRequest) (chatMessage, error) {
	body, err := json.Marshal(chat, lenient)
	if err != nil {
		return chatMessage{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.model.BaseURL+chatPath, bytes.NewReader(body))
	if err != nil {
		return chatMessage{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"dewee"}}
	if a.key != "" {
		request.Header.Set("Authorization", "Bearer "+a.key)
	}

	silence := time.AfterFunc(s.options.Silence, func() { cancel(s.errSilent()) })
	defer silence.Stop()
	response, err := s.client.Do(request)
	if err != nil {
		return chatMessage{}, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return chatMessage{}, classify(readRefusal(response))
	}

	reply := chatReply{asking: a}
	if err := reply.read(watched{response.Body, silence, s.options.Silence}, response.Header.Get("Content-Type")); err != nil {
		return chatMessage{}, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	// Only a body that was read to its end leaves the connection for the next request.
	silence.Reset(50 * time.Millisecond)
	_, _ = io.CopyN(io.Discard, response.Body, 1<<10)
	return reply.message(), nil
}

func (s *Service) errSilent() error {
	return fail(CodeTimeout, "sent nothing for %s", s.options.Silence)
}

// watched runs a timer only during a read, so that a slow user is not taken for a silent model.
type watched struct {
	body    io.Reader
	timer   *time.Timer
	silence time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.silence)
	defer w.timer.Stop()
	return w.body.Read(p)
}

// unreachable names an error of the connection, and leaves a failure as it is.
func unreachable(err error) error {
	if _, known := errors.AsType[*failure](err); known {
		return err
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return fail(CodeUnreachable, "cannot be reached").quoting(wrapped.Err.Error())
	}
	return errBrokenOff.quoting(err.Error())
}

func readRefusal(response *http.Response) refusal {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status is enough
	r := parseRefusal(body)
	r.status, r.retryAfter = response.StatusCode, retryAfter(response.Header.Get("Retry-After"), time.Now())
	return r
}

// parseRefusal reads {"error": {…}}, {"error": "…"}, the inner object alone, and any of those in a list.
func parseRefusal(body jsontext.Value) (r refusal) {
	if list, err := decode[[]jsontext.Value](body); err == nil && len(list) > 0 {
		body = list[0]
	}
	type problem struct {
		Error   jsontext.Value `json:"error"`
		Message string         `json:"message"`
		Type    string         `json:"type"`
		Code    jsontext.Value `json:"code"` // a word, or a status
	}
	told, _ := decode[problem](body)
	switch inner := told.Error; inner.Kind() {
	case '{':
		told, _ = decode[problem](inner)
	case '"':
		told.Message, _ = decode[string](inner)
	}
	if status, _ := strconv.Atoi(string(told.Code)); status >= 400 && status < 600 {
		r.status = status
	}
	r.kind, r.message = told.Type+" "+string(told.Code), cmp.Or(told.Message, string(body))
	return r
}

// retryAfter reads seconds or a date. It returns 0 for anything else.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return max(time.Duration(min(seconds, maxRetryAfter.Seconds())*float64(time.Second)), time.Nanosecond)
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(now), time.Nanosecond)
	}
	return 0
}
