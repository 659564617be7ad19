package llm

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sse"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// chatChunk is one event of a stream, or the whole reply of a server that does not stream.
type chatChunk struct {
	Choices []struct {
		Delta        chatDelta      `json:"delta"`
		Message      *chatDelta     `json:"message"`
		FinishReason string         `json:"finish_reason"`
		Error        jsontext.Value `json:"error"`
	} `json:"choices"`
	Usage struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	} `json:"usage"`
	Error jsontext.Value `json:"error"`
}

type chatDelta struct {
	Content   string      `json:"content"`
	Refusal   string      `json:"refusal"`
	Reasoning *string     `json:"reasoning_content"`
	Details   []thought   `json:"reasoning_details"`
	ToolCalls []callDelta `json:"tool_calls"`
}

type callDelta struct {
	chatCall

	Index *int `json:"index"`
}

// chatReply puts one reply together.
type chatReply struct {
	*asking

	content, reasoning strings.Builder
	reasoned           bool // the server sends reasoning_content, be it empty
	details            thoughts
	calls              []*partialCall
	input, output      int64
	finished           bool
}

type partialCall struct {
	callDelta

	arguments strings.Builder
}

var (
	errBrokenOff       = fail(CodeUnreachable, "broke off its answer")
	errTooManyValues   = fail(CodeBadOutput, "sent JSON of more than %d names and values", text.MaxJSONValues)
	errTooMuchUnspoken = fail(CodeOutputTooLong, "wrote more than %d MiB of reasoning and tool calls", maxUnspokenBytes>>20)
	errDone            = errors.New("the stream has ended")
)

func (r *chatReply) read(body io.Reader, contentType string) error {
	defer func() {
		r.attempt.InputTokens += r.input
		r.attempt.OutputTokens += r.output
	}()
	if strings.HasPrefix(contentType, "application/json") {
		whole, err := io.ReadAll(io.LimitReader(body, maxLineBytes+1))
		if err == nil && len(whole) > maxLineBytes {
			err = errLongLine
		}
		if err != nil {
			return err
		}
		return r.add(whole)
	}
	switch err := sse.Read(body, maxLineBytes, r.addEvent); {
	case errors.Is(err, errDone):
		return nil
	case errors.Is(err, sse.ErrLineTooLong):
		return errLongLine
	case err == nil && !r.finished:
		return errBrokenOff
	default:
		return err
	}
}

func (r *chatReply) addEvent(event sse.Event) error {
	switch {
	case event.Malformed:
		return errNotJSON.quoting(string(event.Data))
	case string(event.Data) == "[DONE]":
		return errDone
	}
	return r.add(event.Data)
}

func (r *chatReply) add(data []byte) error {
	if text.ShapeOf(data).Values > text.MaxJSONValues {
		return errTooManyValues
	}
	chunk, err := decode[chatChunk](data)
	if err != nil {
		return err
	}
	if kind := chunk.Error.Kind(); kind == '{' || kind == '"' {
		return classify(parseRefusal(data))
	}
	// Some servers send a running total with every chunk.
	r.input, r.output = max(r.input, chunk.Usage.Input), max(r.output, chunk.Usage.Output)
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	if err := r.addDelta(cmp.Or(choice.Message, &choice.Delta)); err != nil {
		return err
	}
	r.finished = r.finished || choice.FinishReason != ""
	if choice.Error.Kind() == '{' {
		return classify(parseRefusal(choice.Error))
	}
	return checkFinish(choice.FinishReason)
}

// checkFinish knows the ways in which servers say that an answer is not whole.
// Their words for a good end are too many to list.
func checkFinish(reason string) error {
	switch kind, _, _ := strings.Cut(reason, ":"); kind { // Gemini adds a detail
	case "length":
		return fail(CodeOutputTooLong, "was cut off at its own limit on tokens")
	case "content_filter":
		return fail(CodeRefused, "was stopped by its provider's content filter").quoting(reason)
	case "function_call_filter", "repetition":
		return fail(CodeBadOutput, "was stopped by its provider, for what it wrote").quoting(reason)
	case "insufficient_system_resource":
		return classify(refusal{status: http.StatusServiceUnavailable, message: reason})
	case "error", "abort", "aborted":
		return fail(CodeFailed, "was stopped by its provider").quoting(reason)
	}
	return nil
}

func (r *chatReply) addDelta(delta *chatDelta) error {
	said := delta.Content + delta.Refusal
	r.content.WriteString(said)
	if err := r.say(said); err != nil {
		return err
	}
	if delta.Reasoning != nil {
		r.reasoned = true
		r.reasoning.WriteString(*delta.Reasoning)
		r.unspokenBytes += len(*delta.Reasoning)
	}
	for _, part := range delta.Details {
		r.unspokenBytes += r.details.add(part)
	}
	for _, part := range delta.ToolCalls {
		call, err := r.callOf(part)
		if err != nil {
			return err
		}
		call.Function.Name = cmp.Or(call.Function.Name, part.Function.Name)
		call.arguments.WriteString(part.Function.Arguments)
		if len(part.Extra) > 0 {
			call.Extra = part.Extra
		}
		r.unspokenBytes += len(part.ID) + len(part.Function.Name) + len(part.Function.Arguments) + len(part.Extra)
	}
	if r.unspokenBytes > maxUnspokenBytes {
		return errTooMuchUnspoken
	}
	return nil
}

// callOf finds or starts the call that a part belongs to. Some servers send no
// index or no id, and others give every call the same index.
func (r *chatReply) callOf(part callDelta) (*partialCall, error) {
	for _, call := range slices.Backward(r.calls) {
		if !sameIndex(part.Index, call.Index) || (part.ID != "" && part.ID != call.ID) {
			continue
		}
		if part.ID == "" && call.isFollowedBy(part) {
			break
		}
		return call, nil
	}
	r.calls = append(r.calls, &partialCall{callDelta: part})
	return r.calls[len(r.calls)-1], r.countCall()
}

// isFollowedBy reports whether the call is whole, and the part begins another.
func (c *partialCall) isFollowedBy(part callDelta) bool {
	return part.Function.Name != "" && strings.HasPrefix(part.Function.Arguments, "{") && jsontext.Value(c.arguments.String()).IsValid()
}

// message is the reply as it goes back to the model.
func (r *chatReply) message() chatMessage {
	message := chatMessage{Role: string(Assistant), Content: r.content.String(), Details: r.details.whole()}
	if r.reasoned {
		message.Reasoning = new(r.reasoning.String())
	}
	for _, call := range r.calls {
		call.ID, call.Type, call.Function.Arguments = cmp.Or(call.ID, rand.Text()), "function", call.arguments.String()
		message.ToolCalls = append(message.ToolCalls, call.chatCall)
	}
	return message
}
