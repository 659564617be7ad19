// Package llm gets an agent's answer from its models. A tenant's turn is
// paid for by that tenant's own stored key, which never comes out and never
// follows a changed URL. Failures of every kind of provider fall into one set
// of classes, and the next model is tried only while nothing has been said or done.
package llm

import (
	"cmp"
	"net/http"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
)

// The types of provider.
const (
	TypeOpenAI    = "openai"
	TypeClaudeCLI = "claude-cli"
)

// What one model may do in one turn.
const (
	maxToolCalls     = 50
	maxOutputBytes   = 1 << 20
	maxUnspokenBytes = 4 << 20
	maxLineBytes     = 4 << 20
)

// Options are what a Service needs from the instance.
type Options struct {
	Box   *secret.Box
	Guard *egress.Guard
	// Silence is how long a model may send nothing: two minutes, if zero.
	Silence time.Duration

	// ClaudeCLI is the program's absolute path. Without it, that type of provider is off.
	ClaudeCLI    string
	MaxProcesses int
	Sandbox      *sandbox.Sandbox
}

// Service keeps providers and asks their models. It is safe for concurrent use.
type Service struct {
	db        *db.DB
	options   Options
	client    *http.Client
	processes *slots
	cooldowns *cooldowns
}

// New returns a Service.
func New(database *db.DB, options Options) *Service {
	options.Silence = cmp.Or(options.Silence, 2*time.Minute)
	return &Service{
		db: database, options: options, cooldowns: newCooldowns(),
		client:    &http.Client{Transport: options.Guard.Transport()},
		processes: newSlots(max(options.MaxProcesses, 1)),
	}
}
