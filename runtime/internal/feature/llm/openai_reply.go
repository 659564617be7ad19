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
	Content   string            `json:"content"`
	Refusal   string            `json:"refusal"`
	Reasoning *string           `json:"reasoning_content"`
	Details   []reasoningDetail `json:"reasoning_details"`
	ToolCalls []callDelta       `json:"tool_calls"`
}

type callDelta struct {
	chatCall

	Index *int `json:"index"`
}

// A replyBuilder assembles one assistant message from chunks.
type replyBuilder struct {
	*attemptState

	content, reasoning        strings.Builder
	hasReasoning              bool // the server sent reasoning_content, even if empty
	details                   detailList
	calls                     []*partialCall
	inputTokens, outputTokens int64
	finished                  bool
}

type partialCall struct {
	callDelta

	arguments strings.Builder
}

var (
	errIncomplete    = failf(CodeUnreachable, "broke off its answer")
	errTooManyValues = failf(CodeBadOutput, "sent JSON of more than %d names and values", text.MaxJSONValues)
	errHiddenTooLong = failf(CodeOutputTooLong, "wrote more than %d MiB of reasoning and tool calls", maxHiddenBytes>>20)
	errDone          = errors.New("the stream has ended")
)

func (r *replyBuilder) read(body io.Reader, contentType string) error {
	defer func() {
		r.attempt.InputTokens += r.inputTokens
		r.attempt.OutputTokens += r.outputTokens
	}()
	if strings.HasPrefix(contentType, "application/json") {
		data, err := io.ReadAll(io.LimitReader(body, maxLineBytes+1))
		if err == nil && len(data) > maxLineBytes {
			err = errLineTooLong
		}
		if err != nil {
			return err
		}
		return r.addChunk(data)
	}
	switch err := sse.Read(body, maxLineBytes, r.addEvent); {
	case errors.Is(err, errDone):
		return nil
	case errors.Is(err, sse.ErrLineTooLong):
		return errLineTooLong
	case err == nil && !r.finished:
		return errIncomplete
	default:
		return err
	}
}

func (r *replyBuilder) addEvent(event sse.Event) error {
	switch {
	case event.Malformed:
		return errNotJSON.withDetail(string(event.Data))
	case string(event.Data) == "[DONE]":
		return errDone
	}
	return r.addChunk(event.Data)
}

func (r *replyBuilder) addChunk(data []byte) error {
	if text.MeasureJSON(data).Values > text.MaxJSONValues {
		return errTooManyValues
	}
	chunk, err := decode[chatChunk](data)
	if err != nil {
		return err
	}
	if kind := chunk.Error.Kind(); kind == '{' || kind == '"' {
		return classify(parseProviderError(data))
	}
	// Some servers send a running total with every chunk.
	r.inputTokens, r.outputTokens = max(r.inputTokens, chunk.Usage.Input), max(r.outputTokens, chunk.Usage.Output)
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	if err := r.addDelta(cmp.Or(choice.Message, &choice.Delta)); err != nil {
		return err
	}
	r.finished = r.finished || choice.FinishReason != ""
	if choice.Error.Kind() == '{' {
		return classify(parseProviderError(choice.Error))
	}
	return checkFinishReason(choice.FinishReason)
}

// checkFinishReason fails if the finish reason means that the answer is incomplete. Unknown
// reasons count as success, because servers have too many names for a normal end.
func checkFinishReason(reason string) error {
	switch kind, _, _ := strings.Cut(reason, ":"); kind { // Gemini appends a detail after a colon
	case "length":
		return failf(CodeOutputTooLong, "was cut off at its own limit on tokens")
	case "content_filter":
		return failf(CodeRefused, "was stopped by its provider's content filter").withDetail(reason)
	case "function_call_filter", "repetition":
		return failf(CodeBadOutput, "was stopped by its provider, for what it wrote").withDetail(reason)
	case "insufficient_system_resource":
		return classify(providerError{status: http.StatusServiceUnavailable, message: reason})
	case "error", "abort", "aborted":
		return failf(CodeFailed, "was stopped by its provider").withDetail(reason)
	}
	return nil
}

func (r *replyBuilder) addDelta(delta *chatDelta) error {
	content := delta.Content + delta.Refusal
	r.content.WriteString(content)
	if err := r.emitText(content); err != nil {
		return err
	}
	if delta.Reasoning != nil {
		r.hasReasoning = true
		r.reasoning.WriteString(*delta.Reasoning)
		r.hiddenBytes += len(*delta.Reasoning)
	}
	for _, part := range delta.Details {
		r.hiddenBytes += r.details.add(part)
	}
	for _, part := range delta.ToolCalls {
		call, err := r.findOrStartCall(part)
		if err != nil {
			return err
		}
		call.Function.Name = cmp.Or(call.Function.Name, part.Function.Name)
		call.arguments.WriteString(part.Function.Arguments)
		if len(part.Extra) > 0 {
			call.Extra = part.Extra
		}
		r.hiddenBytes += len(part.ID) + len(part.Function.Name) + len(part.Function.Arguments) + len(part.Extra)
	}
	if r.hiddenBytes > maxHiddenBytes {
		return errHiddenTooLong
	}
	return nil
}

// findOrStartCall returns the tool call that a delta belongs to. Some servers send no index or
// no id, and others give every call the same index.
func (r *replyBuilder) findOrStartCall(part callDelta) (*partialCall, error) {
	for _, call := range slices.Backward(r.calls) {
		if !sameIndex(part.Index, call.Index) || (part.ID != "" && part.ID != call.ID) {
			continue
		}
		if part.ID == "" && call.endsBefore(part) {
			break
		}
		return call, nil
	}
	r.calls = append(r.calls, &partialCall{callDelta: part})
	return r.calls[len(r.calls)-1], r.countToolCall()
}

// endsBefore reports whether c's arguments are complete and part starts a new call.
func (c *partialCall) endsBefore(part callDelta) bool {
	return part.Function.Name != "" && strings.HasPrefix(part.Function.Arguments, "{") && jsontext.Value(c.arguments.String()).IsValid()
}

// message returns the assembled reply, in the form in which it is sent back to the model.
func (r *replyBuilder) message() chatMessage {
	message := chatMessage{Role: string(Assistant), Content: r.content.String(), Details: r.details.build()}
	if r.hasReasoning {
		message.Reasoning = new(r.reasoning.String())
	}
	for _, call := range r.calls {
		call.ID, call.Type, call.Function.Arguments = cmp.Or(call.ID, rand.Text()), "function", call.arguments.String()
		message.ToolCalls = append(message.ToolCalls, call.chatCall)
	}
	return message
}

// A reasoningDetail is an item of OpenRouter's reasoning_details, or a streamed piece of one.
type reasoningDetail struct {
	Type      string         `json:"type"`
	Index     *int           `json:"index,omitzero"`
	ID        string         `json:"id,omitempty"`
	Format    string         `json:"format,omitempty"`
	Text      string         `json:"text,omitempty"`
	Summary   string         `json:"summary,omitempty"`
	Signature string         `json:"signature,omitempty"`
	Data      jsontext.Value `json:"data,omitempty"`
}

// A detailList joins streamed pieces into items, because a signature is valid only for an item's whole text.
type detailList []*partialDetail

type partialDetail struct {
	reasoningDetail

	text, summary strings.Builder
}

// add appends a piece, and returns roughly how many bytes the list grew by.
func (list *detailList) add(part reasoningDetail) (size int) {
	if len(*list) == 0 || !(*list)[len(*list)-1].isContinuedBy(part) {
		const overhead = 256
		*list, size = append(*list, &partialDetail{reasoningDetail: part}), overhead+len(part.Type)+len(part.ID)+len(part.Format)+len(part.Data)
	}
	last := (*list)[len(*list)-1]
	last.text.WriteString(part.Text)
	last.summary.WriteString(part.Summary)
	last.Signature = cmp.Or(part.Signature, last.Signature)
	return size + len(part.Text) + len(part.Summary) + len(part.Signature)
}

func (d *partialDetail) isContinuedBy(part reasoningDetail) bool {
	return d.Type == part.Type && sameIndex(d.Index, part.Index) && d.Signature == "" && len(part.Data) == 0
}

// sameIndex reports whether two indexes match. A missing index matches any other.
func sameIndex(a, b *int) bool { return a == nil || b == nil || *a == *b }

func (list *detailList) build() (joined []reasoningDetail) {
	for _, d := range *list {
		d.Text, d.Summary = d.text.String(), d.summary.String()
		joined = append(joined, d.reasoningDetail)
	}
	return joined
}
