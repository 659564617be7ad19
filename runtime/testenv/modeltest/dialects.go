package modeltest

import (
	"crypto/rand"
	"fmt"
)

// The token counts of every reply.
const (
	InputTokens  = 11
	OutputTokens = 7
)

// chatDialect streams a reply in the format of the Chat Completions API.
type chatDialect struct{ stream }

func (c chatDialect) delta(delta object, finish any) {
	c.send("", object{"object": "chat.completion.chunk", "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})
}

func (c chatDialect) begin(Request)     { c.delta(object{"role": "assistant", "content": ""}, nil) }
func (c chatDialect) text(chunk string) { c.delta(object{"content": chunk}, nil) }

func (c chatDialect) end(calls []Call) {
	finish := "stop"
	for i, call := range calls {
		finish = "tool_calls"
		half := len([]rune(call.Arguments)) / 2
		first := object{"name": call.Name, "arguments": string([]rune(call.Arguments)[:half])}
		c.delta(object{"tool_calls": []object{{"index": i, "id": "call_" + rand.Text(), "type": "function", "function": first}}}, nil)
		c.delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string([]rune(call.Arguments)[half:])}}}}, nil)
	}
	c.delta(object{}, finish)
	c.send("", object{"choices": []object{}, "usage": object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens}})
	fmt.Fprint(c.w, "data: [DONE]\n\n")
}

// messagesDialect streams a reply in the format of the Messages API. Any text is the first block.
type messagesDialect struct {
	stream

	blocks int
}

func (m *messagesDialect) begin(req Request) {
	m.send("message_start", object{"message": object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": req.Model,
		"content": []object{}, "usage": object{"input_tokens": InputTokens, "output_tokens": 0},
	}})
}

func (m *messagesDialect) openBlock(block object) {
	m.closeBlock()
	m.send("content_block_start", object{"index": m.blocks, "content_block": block})
	m.blocks++
}

func (m *messagesDialect) closeBlock() {
	if m.blocks > 0 {
		m.send("content_block_stop", object{"index": m.blocks - 1})
	}
}

func (m *messagesDialect) delta(delta object) {
	m.send("content_block_delta", object{"index": m.blocks - 1, "delta": delta})
}

func (m *messagesDialect) text(chunk string) {
	if m.blocks == 0 {
		m.openBlock(object{"type": "text", "text": ""})
	}
	m.delta(object{"type": "text_delta", "text": chunk})
}

func (m *messagesDialect) end(calls []Call) {
	stop := "end_turn"
	for _, call := range calls {
		stop = "tool_use"
		m.openBlock(object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": bridgePrefix + call.Name, "input": object{}})
		m.delta(object{"type": "input_json_delta", "partial_json": call.Arguments})
	}
	m.closeBlock()
	m.send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	m.send("message_stop", object{})
}
