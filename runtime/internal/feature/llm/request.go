package llm

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Request is one turn. Its functions are called on the goroutine of Answer, and
// never after that returns.
type Request struct {
	TenantID, AgentID string

	// Guidance comes before the agent's own instructions.
	Guidance string
	History  []Message // oldest first
	Message  string

	// Tools are offered to a model over HTTP, and CallTool runs them one at a
	// time. Its result also tells the model of a failure or an unknown name.
	Tools    []Tool
	CallTool func(ctx context.Context, name string, arguments jsontext.Value) (result string)
	// Bridge says where the CLI finds the same tools.
	Bridge func() Bridge
	// Acted reports whether a tool with side effects has started in this turn.
	Acted func() bool

	OnText func(delta string)
	// OnAttempt is called as each attempt ends, and for a model that is passed over.
	OnAttempt func(Attempt)
}

// Role is who said a Message.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is something said in an earlier turn.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text"`
}

// Tool is a tool as a model is told of it.
type Tool struct {
	Name, Description string
	InputSchema       jsontext.Value
}

// Bridge is the MCP server of one turn. The zero value is none, and no tools.
type Bridge struct {
	URL     string
	Headers map[string]string
}

// Attempt is what came of asking one model.
type Attempt struct {
	Model      string // provider/model
	Start, End time.Time
	Text       string // all that it said, even if it then failed

	InputTokens, OutputTokens int64

	// Err may quote the provider, and so the user.
	Err *fault.Error
}
