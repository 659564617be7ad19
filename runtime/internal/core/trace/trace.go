// Package trace records what was called, by whom and with what outcome. A trace contains no secret,
// and no tool arguments or results. Fields that reveal a call's content, such as its error text,
// are shown only to the caller and the operator.
package trace

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// The channels say where a call, a turn or a run began.
const (
	ChannelAPI          = "api"
	ChannelDashboard    = "dashboard"
	ChannelWorkflow     = "workflow"
	ChannelPublicMCP    = "mcp_public"
	ChannelWorkspaceMCP = "mcp_workspace"
)

// Status is how a trace or a span ended.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Completed Status = "completed"
	Failed    Status = "error"
	Cancelled Status = "cancelled"
	Refused   Status = "refused"
)

// Trace is one call, run or refused attempt.
type Trace struct {
	TenantID      string   `json:"-" db:"tenant_id"`
	ID            string   `json:"id" db:"id"`
	Channel       string   `json:"channel" db:"channel"`
	Name          string   `json:"name" db:"name"`
	Status        Status   `json:"status" db:"status" enum:"running,completed,error,cancelled,refused"`
	Reason        string   `json:"reason,omitempty" db:"reason" doc:"A code for why it failed or was refused."`
	AgentID       string   `json:"agent_id,omitempty" db:"agent_id"`
	UserID        string   `json:"user_id,omitempty" db:"user_id"`
	KeyID         string   `json:"key_id,omitempty" db:"key_id"`
	KeyPrefix     string   `json:"key_prefix" db:"key_prefix"`
	Address       string   `json:"address,omitempty" db:"address"`
	Client        string   `json:"client,omitempty" db:"client"`
	Paths         Paths    `json:"paths,omitempty" db:"paths" doc:"The shared paths returned."`
	PersonalPaths Paths    `json:"personal_paths,omitempty" db:"own_paths" doc:"Shown only to the caller and the gateway token."`
	Error         string   `json:"error,omitempty" db:"error" doc:"Shown only to the caller and the gateway token."`
	Attempts      int64    `json:"attempts" db:"attempts" doc:"Above 1 where refusals past a key's failure limit were counted together."`
	StartedAt     db.Time  `json:"started_at" db:"started_at"`
	Duration      Duration `json:"duration_ms" db:"duration_us"`
	Origin

	saved bool // stored by Save rather than queued, so it may have spans
}

// Span is one step of a trace.
type Span struct {
	ID        string   `json:"id" db:"id"`
	Kind      string   `json:"kind" db:"kind"`
	Name      string   `json:"name" db:"name"`
	Status    Status   `json:"status" db:"status"`
	Reason    string   `json:"reason,omitempty" db:"reason" doc:"A code for why it failed or was refused."`
	Error     string   `json:"error,omitempty" db:"error" doc:"Shown only to the caller and the gateway token."`
	Output    string   `json:"text,omitempty" db:"output" doc:"What a model said, be it part of an answer. Shown only to the caller and the gateway token."`
	StartedAt db.Time  `json:"started_at" db:"started_at"`
	Duration  Duration `json:"duration_ms" db:"duration_us"`
}

// Start returns a running trace for the caller, starting now. It stores nothing.
func Start(channel, name string, caller access.Caller) *Trace {
	return &Trace{
		TenantID: caller.TenantID, ID: db.NewID(), Channel: channel, Name: name, Status: Running,
		AgentID: caller.Agent.ID, UserID: caller.UserID, KeyID: caller.KeyID, KeyPrefix: caller.KeyPrefix,
		Attempts: 1, StartedAt: db.Now(),
	}
}

const (
	columns = `tenant_id, id, channel, name, status, reason, agent_id, user_id, key_id, key_prefix,
		address, client, paths, own_paths, error, attempts, started_at, duration_us, request_id, traceparent`
	placeholders = `$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20`

	maxLabelBytes  = 200
	maxErrorBytes  = 1000
	maxOutputBytes = 64 << 10
)

// truncate limits and sanitizes the fields that come from the caller, so that one bad request can
// neither use up the queue's memory nor make a whole batch fail.
func (t *Trace) truncate() {
	t.Name = text.Truncate(t.Name, maxLabelBytes)
	t.Address = text.Truncate(t.Address, maxLabelBytes)
	t.Client = text.Truncate(t.Client, maxLabelBytes)
	t.Error = text.Truncate(t.Error, maxErrorBytes)
}

// values returns the trace's fields in the order of columns.
func (t *Trace) values() []any {
	return []any{
		t.TenantID, t.ID, t.Channel, t.Name, string(t.Status), t.Reason, t.AgentID, t.UserID, t.KeyID, t.KeyPrefix,
		t.Address, t.Client, t.Paths.joined(), t.PersonalPaths.joined(), t.Error,
		t.Attempts, int64(t.StartedAt), t.Duration.microseconds(), t.RequestID, string(t.Parent),
	}
}

// Paths is a list of paths, stored one to a line.
type Paths []string

func (p Paths) joined() string { return text.Truncate(strings.Join(p, "\n"), 64<<10) }

// Scan implements sql.Scanner.
func (p *Paths) Scan(stored any) error {
	lines, ok := stored.(string)
	if !ok {
		return fmt.Errorf("paths stored as %T", stored)
	}
	*p = strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' })
	return nil
}

// Duration is a length of time in milliseconds, stored in microseconds.
type Duration float64

// Since is the time that has passed since start.
func Since(start time.Time) Duration { return Between(start, time.Now()) }

// Between is the time from start to end.
func Between(start, end time.Time) Duration { return Duration(end.Sub(start).Microseconds()) / 1000 }

func (d Duration) microseconds() int64 { return int64(d*1000 + 0.5) }

// Std converts to a time.Duration.
func (d Duration) Std() time.Duration { return time.Duration(d.microseconds()) * time.Microsecond }

// Value implements driver.Valuer.
func (d Duration) Value() (driver.Value, error) { return d.microseconds(), nil }

// Scan implements sql.Scanner.
func (d *Duration) Scan(stored any) error {
	microseconds, ok := stored.(int64)
	if !ok {
		return fmt.Errorf("duration stored as %T", stored)
	}
	*d = Duration(microseconds) / 1000
	return nil
}
