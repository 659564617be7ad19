package chat

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

// Limits on how much of a tool call is stored with the conversation.
const (
	maxArgumentBytes  = 100
	maxArgumentsBytes = 500
	maxCallErrorBytes = 500
)

// CallStatus is the state of a tool call.
type CallStatus string

// The statuses of a call.
const (
	CallRunning   CallStatus = "running"
	CallCompleted CallStatus = "completed"
	// CallStarted means that the work continues after the call, as when a run waits for approval.
	CallStarted CallStatus = "started"
	// CallRefused means that the tool does not exist, or that this agent and user may not call it.
	CallRefused CallStatus = "refused"
	// CallHeld means that the tool has changed and is waiting for an admin's approval.
	CallHeld      CallStatus = "held"
	CallFailed    CallStatus = "error"
	CallCancelled CallStatus = "cancelled"
	// CallUnknown means that a call with side effects was sent, but no result came back.
	CallUnknown CallStatus = "unknown"
)

// Label returns the status as it is shown to people.
func (s CallStatus) Label() string {
	labels := map[CallStatus]string{CallCompleted: "done", CallRefused: "denied", CallHeld: "held for approval", CallFailed: "failed", CallUnknown: "outcome unknown"}
	return cmp.Or(labels[s], string(s))
}

// ToolCall is one use of a tool in a turn.
type ToolCall struct {
	Tool      string     `json:"tool"`
	Status    CallStatus `json:"status" enum:"running,completed,started,refused,held,error,cancelled,unknown"`
	Error     string     `json:"error,omitempty"`
	Acted     bool       `json:"acted,omitzero" doc:"It had side effects, or may have had."`
	Arguments string     `json:"arguments,omitempty" doc:"The start of each, for a tool with side effects."`
}

func (c ToolCall) String() string {
	name := c.Tool
	if c.Arguments != "" {
		name += " (" + c.Arguments + ")"
	}
	return name + ": " + c.Status.Label()
}

// finish sets the call's final status from the tool's outcome and error. stopped is true if the
// call or its turn had been cancelled.
func (c *ToolCall) finish(outcome tool.Outcome, err error, stopped bool) {
	if err == nil {
		c.Status = [...]CallStatus{tool.Done: CallCompleted, tool.Started: CallStarted, tool.Failed: CallFailed, tool.Uncertain: CallUnknown}[outcome]
		return
	}
	failure, _ := db.ToFault(err)
	if stopped && !tool.IsRejection(failure) {
		c.Status = c.InterruptedStatus()
		return
	}
	c.Status, c.Error = CallFailed, text.Truncate(failure.Message, maxCallErrorBytes)
	switch {
	case failure.Code == tool.CodeHeld:
		c.Status, c.Acted = CallHeld, false
	case failure.Code == tool.CodeUnknownTool, failure.Code == tool.CodeUnknownAction, failure.Kind == fault.KindForbidden:
		c.Status, c.Acted = CallRefused, false
	case failure.Code == tool.CodeToolError: // the tool ran, and may have done part of its work
	case failure.Code == tool.CodeNotSent, tool.IsRejection(failure):
		c.Acted = false
	case c.Acted:
		c.Status = CallUnknown
	}
}

// InterruptedStatus returns the status that a running call gets if it is interrupted.
func (c ToolCall) InterruptedStatus() CallStatus {
	if c.Acted {
		return CallUnknown
	}
	return CallCancelled
}

// summarizeArguments truncates each argument separately, so that a long one does not hide the others.
func summarizeArguments(arguments jsontext.Value) string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return ""
	}
	var parts []string
	for size := 0; size < maxArgumentsBytes && decoder.PeekKind() == '"'; size += len(parts[len(parts)-1]) {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			break
		}
		parts = append(parts, truncateLine(name)+": "+truncateLine(string(value)))
	}
	return strings.Join(parts, ", ")
}

func truncateLine(s string) string {
	line := strings.Join(strings.Fields(text.Truncate(s, maxArgumentBytes)), " ")
	if len(s) > maxArgumentBytes {
		line += "…"
	}
	return line
}

// ToolCalls are the calls of one turn, in the order in which they began.
type ToolCalls []ToolCall

// Acted reports whether any call had side effects, or may have had.
func (calls ToolCalls) Acted() bool {
	return slices.ContainsFunc(calls, func(c ToolCall) bool { return c.Acted })
}

// Warning names the tools that had side effects, for a user who might resend the message of a failed turn.
func (calls ToolCalls) Warning() string {
	var names []string
	for _, c := range calls {
		if c.Acted && !slices.Contains(names, c.Tool) {
			names = append(names, c.Tool)
		}
	}
	return "the agent had already called " + strings.Join(names, ", ") + ", so sending the same message again may repeat that"
}

// markInterrupted gives a final status to the calls that were running when their turn's replica died.
func (calls ToolCalls) markInterrupted() {
	for i, c := range calls {
		if c.Status == CallRunning {
			calls[i].Status = c.InterruptedStatus()
		}
	}
}

// encode returns the value for the tool_calls column.
func (calls ToolCalls) encode() string {
	if len(calls) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(calls) // cannot fail: the strings are valid UTF-8
	return string(encoded)
}

// Scan implements sql.Scanner for the tool_calls column.
func (calls *ToolCalls) Scan(column any) error {
	data := fmt.Appendf(nil, "%s", column)
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, calls)
}

// historyText returns a turn's answer as later turns show it to the model. If the turn had side effects
// but no complete answer, the text also lists those calls, so that the model does not repeat them.
func historyText(answer string, completed bool, calls ToolCalls) string {
	if strings.TrimSpace(answer) == "" {
		answer = ""
	}
	if !calls.Acted() || (completed && answer != "") {
		return answer
	}
	lines := []string{"[This turn ended without a full answer. It had made these calls; make none of them again unless the user asks for that.]"}
	for _, c := range calls {
		if c.Acted {
			lines = append(lines, "- "+c.String())
		}
	}
	return strings.TrimSpace(answer + "\n\n" + strings.Join(lines, "\n"))
}
