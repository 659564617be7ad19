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

// How much of a call a conversation keeps.
const (
	maxArgumentBytes  = 100
	maxArgumentsBytes = 500
	maxCallErrorBytes = 500
)

// CallStatus says how a tool call ended.
type CallStatus string

// The statuses of a call.
const (
	CallRunning   CallStatus = "running"
	CallCompleted CallStatus = "completed"
	// CallStarted is for a call whose work goes on after it, such as a run that waits for approval.
	CallStarted CallStatus = "started"
	// CallRefused is for a tool that this agent and user may not call, or that does not exist.
	CallRefused CallStatus = "refused"
	// CallHeld is for a tool that has changed, and waits for an admin's approval.
	CallHeld      CallStatus = "held"
	CallFailed    CallStatus = "error"
	CallCancelled CallStatus = "cancelled"
	// CallUnknown is for a call with side effects that was sent and never answered.
	CallUnknown CallStatus = "unknown"
)

// Words says the status to a person.
func (s CallStatus) Words() string {
	words := map[CallStatus]string{CallCompleted: "done", CallRefused: "denied", CallHeld: "held for approval", CallFailed: "failed", CallUnknown: "outcome unknown"}
	return cmp.Or(words[s], string(s))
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
	called := c.Tool
	if c.Arguments != "" {
		called += " (" + c.Arguments + ")"
	}
	return called + ": " + c.Status.Words()
}

// end records how the call ended. The error is the tool's own, and stopped says whether the call had been told to stop.
func (c *ToolCall) end(outcome tool.Outcome, err error, stopped bool) {
	if err == nil {
		c.Status = [...]CallStatus{tool.Done: CallCompleted, tool.Started: CallStarted, tool.Failed: CallFailed, tool.Uncertain: CallUnknown}[outcome]
		return
	}
	failure, _ := db.Explain(err)
	if stopped && !tool.Refused(failure) {
		c.Status = c.Unanswered()
		return
	}
	c.Status, c.Error = CallFailed, text.Clip(failure.Message, maxCallErrorBytes)
	switch {
	case failure.Code == tool.CodeHeld:
		c.Status, c.Acted = CallHeld, false
	case failure.Code == tool.CodeUnknownTool, failure.Code == tool.CodeUnknownAction, failure.Kind == fault.KindForbidden:
		c.Status, c.Acted = CallRefused, false
	case failure.Code == tool.CodeToolError: // it ran, and may have done part of its work
	case failure.Code == tool.CodeNotSent, tool.Refused(failure):
		c.Acted = false
	case c.Acted:
		c.Status = CallUnknown
	}
}

// Unanswered is the status of a running call that is cut off.
func (c ToolCall) Unanswered() CallStatus {
	if c.Acted {
		return CallUnknown
	}
	return CallCancelled
}

// summarize gives the start of each argument, so that a long one does not hide the others.
func summarize(arguments jsontext.Value) string {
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
		parts = append(parts, abridge(name)+": "+abridge(string(value)))
	}
	return strings.Join(parts, ", ")
}

func abridge(long string) string {
	short := strings.Join(strings.Fields(text.Clip(long, maxArgumentBytes)), " ")
	if len(long) > maxArgumentBytes {
		short += "…"
	}
	return short
}

// ToolCalls are the calls of one turn, in the order in which they began.
type ToolCalls []ToolCall

// Acted reports whether any call had side effects, or may have had.
func (calls ToolCalls) Acted() bool {
	return slices.ContainsFunc(calls, func(c ToolCall) bool { return c.Acted })
}

// Warning tells the user of a turn that acted and then failed what it had done.
func (calls ToolCalls) Warning() string {
	var names []string
	for _, c := range calls {
		if c.Acted && !slices.Contains(names, c.Tool) {
			names = append(names, c.Tool)
		}
	}
	return "the agent had already called " + strings.Join(names, ", ") + ", so sending the same message again may repeat that"
}

// settle ends the calls that were running when their turn's replica died.
func (calls ToolCalls) settle() {
	for i, c := range calls {
		if c.Status == CallRunning {
			calls[i].Status = c.Unanswered()
		}
	}
}

// encode gives the column tool_calls.
func (calls ToolCalls) encode() string {
	if len(calls) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(calls) // its strings have been made valid UTF-8
	return string(encoded)
}

// Scan reads the column tool_calls.
func (calls *ToolCalls) Scan(column any) error {
	stored := fmt.Appendf(nil, "%s", column)
	if len(stored) == 0 {
		return nil
	}
	return json.Unmarshal(stored, calls)
}

// recap is what later turns are told that the model said. If the turn acted and
// then gave no whole answer, it also lists the calls, so that they are not made again.
func recap(answer string, completed bool, calls ToolCalls) string {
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
