package tenant

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

const (
	maxDescriptionLength = 2000
	agentColumns         = `id, key, name, description, version, created_at, archived_at`
)

// An Agent has its own memory. A client selects an agent by its key or id.
type Agent struct {
	ID          string  `json:"id" db:"id"`
	Key         string  `json:"key" db:"key"`
	Name        string  `json:"name" db:"name"`
	Description string  `json:"description" db:"description"`
	Version     int64   `json:"version" db:"version" doc:"Each edit raises it, one of its instructions or models too."`
	CreatedAt   db.Time `json:"created_at" db:"created_at"`
	ArchivedAt  db.Time `json:"archived_at,omitzero" db:"archived_at"`
}

// NewAgent is an agent to create.
type NewAgent struct {
	Key         string `json:"key" doc:"Lower-case letters, digits, - and _."`
	Name        string `json:"name,omitempty" doc:"The key, if left out."`
	Description string `json:"description,omitempty" doc:"What this agent's memory holds. MCP clients show it to their model."`

	ValidateOnly bool `json:"validate_only,omitzero" doc:"Run every check, and store nothing."`
}

// AgentChange is an edit to an agent. A nil field is left unchanged.
type AgentChange struct {
	db.Precondition

	Name        *string `json:"name,omitzero"`
	Description *string `json:"description,omitzero" doc:"What this agent's memory holds. MCP clients show it to their model."`
}

// AgentList is a page of agents, archived ones included.
type AgentList struct {
	Agents     []Agent `json:"agents"`
	NextCursor string  `json:"next_cursor,omitempty"`
}

// CreateAgent adds an agent.
func (s *Service) CreateAgent(ctx context.Context, p access.Principal, req NewAgent) (created Agent, err error) {
	req.Name = cmp.Or(strings.TrimSpace(req.Name), req.Key)
	err = cmp.Or(p.Require(access.OperatorAdmin), CheckSlugNotID("key", req.Key), checkAgentText(req.Name, req.Description))
	if err != nil {
		return Agent{}, err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if created, err = insertAgent(ctx, tx, p.TenantID, req); err != nil {
			return err
		}
		if req.ValidateOnly {
			tx.Discard()
			created.ID, created.Version = "", 0
		}
		return audit.Record(ctx, tx, p, "agent.create", created.Key)
	})
	return created, err
}

func insertAgent(ctx context.Context, tx *db.Tx, tenantID string, req NewAgent) (Agent, error) {
	var created Agent
	err := tx.GetContext(ctx, &created, `
		INSERT INTO agents (id, tenant_id, key, name, description, created_at) VALUES ($1, $2, $3, $4, $5, $6)
		RETURNING `+agentColumns,
		db.NewID(), tenantID, req.Key, req.Name, req.Description, db.Now())
	if db.IsDuplicate(err) {
		return Agent{}, fault.Conflict("the agent %q already exists", req.Key)
	}
	return created, err
}

// Agents lists the tenant's agents.
func (s *Service) Agents(ctx context.Context, p access.Principal, page db.Page) (AgentList, error) {
	var list AgentList
	if err := p.Require(access.OperatorRead); err != nil {
		return list, err
	}
	err := s.db.SelectContext(ctx, &list.Agents, `
		SELECT `+agentColumns+` FROM agents WHERE tenant_id = $1 AND key > $2 ORDER BY key LIMIT $3`,
		p.TenantID, page.Cursor, page.QueryLimit())
	list.Agents, list.NextCursor = db.TrimPage(page, list.Agents, func(a Agent) string { return a.Key })
	return list, err
}

// Agent returns one of the tenant's agents, by key or id. It requires no scope, because any
// client's model is shown its agent's description.
func (s *Service) Agent(ctx context.Context, p access.Principal, keyOrID string) (Agent, error) {
	return findAgent(ctx, s.db, p, keyOrID)
}

func findAgent(ctx context.Context, q db.Querier, p access.Principal, keyOrID string) (Agent, error) {
	var found Agent
	err := q.GetContext(ctx, &found, `SELECT `+agentColumns+` FROM agents WHERE tenant_id = $1 AND $2 IN (key, id)`,
		p.TenantID, strings.ToLower(keyOrID))
	return found, db.OrNotFound(err, "agent not found")
}

// UpdateAgent edits an agent's name and description.
func (s *Service) UpdateAgent(ctx context.Context, p access.Principal, keyOrID string, change AgentChange) (Agent, error) {
	return s.editAgent(ctx, p, keyOrID, "agent.update", change.Precondition, change.apply)
}

func (c AgentChange) apply(agent *Agent) error {
	if c.Name != nil {
		agent.Name = cmp.Or(strings.TrimSpace(*c.Name), agent.Key)
	}
	if c.Description != nil {
		agent.Description = *c.Description
	}
	return checkAgentText(agent.Name, agent.Description)
}

// UpdateAgentTx changes an agent's name and description inside a larger edit, which must already
// have called BumpAgentVersion. It writes nothing if both are unchanged.
func UpdateAgentTx(ctx context.Context, tx *db.Tx, p access.Principal, id string, change AgentChange) error {
	before, err := findAgent(ctx, tx, p, id)
	if err != nil {
		return err
	}
	after := before
	if err := change.apply(&after); err != nil || after == before {
		return err
	}
	return storeAgent(ctx, tx, p, "agent.update", after)
}

// ArchiveAgent disables an agent but keeps its memory.
func (s *Service) ArchiveAgent(ctx context.Context, p access.Principal, keyOrID string) (Agent, error) {
	return s.SetArchived(ctx, p, keyOrID, true, db.Precondition{})
}

// RestoreAgent puts an archived agent back in use.
func (s *Service) RestoreAgent(ctx context.Context, p access.Principal, keyOrID string) (Agent, error) {
	return s.SetArchived(ctx, p, keyOrID, false, db.Precondition{})
}

// SetArchived archives or restores an agent if the precondition holds.
func (s *Service) SetArchived(ctx context.Context, p access.Principal, keyOrID string, archived bool, precondition db.Precondition) (Agent, error) {
	if !archived {
		return s.editAgent(ctx, p, keyOrID, "agent.restore", precondition, func(agent *Agent) error {
			agent.ArchivedAt = 0
			return nil
		})
	}
	return s.editAgent(ctx, p, keyOrID, "agent.archive", precondition, func(agent *Agent) error {
		agent.ArchivedAt = cmp.Or(agent.ArchivedAt, db.Now())
		return nil
	})
}

func (s *Service) editAgent(ctx context.Context, p access.Principal, keyOrID, action string, precondition db.Precondition, edit func(*Agent) error) (agent Agent, err error) {
	err = s.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		if agent, err = findAgent(ctx, tx, p, keyOrID); err != nil {
			return err
		}
		if agent.Version, err = BumpAgentVersion(ctx, tx, agent, precondition); err != nil {
			return err
		}
		if err := edit(&agent); err != nil {
			return err
		}
		return storeAgent(ctx, tx, p, action, agent)
	})
	return agent, err
}

func storeAgent(ctx context.Context, tx *db.Tx, p access.Principal, action string, agent Agent) error {
	if _, err := tx.ExecContext(ctx, `UPDATE agents SET name = $1, description = $2, archived_at = $3 WHERE id = $4`,
		agent.Name, agent.Description, agent.ArchivedAt, agent.ID); err != nil {
		return err
	}
	return audit.Record(ctx, tx, p, action, agent.Key)
}

// BumpAgentVersion starts an edit: it increments the agent's version, checks the precondition against
// the old version, and returns the version to report to the caller.
func BumpAgentVersion(ctx context.Context, tx *db.Tx, agent Agent, precondition db.Precondition) (int64, error) {
	var next int64
	if err := tx.GetContext(ctx, &next, `UPDATE agents SET version = version + 1 WHERE id = $1 RETURNING version`, agent.ID); err != nil {
		return 0, err
	}
	return precondition.Version(next-1, next), precondition.Check(tx, agent.Key, next-1)
}

func checkAgentText(name, description string) error {
	if utf8.RuneCountInString(description) > maxDescriptionLength {
		return fault.Invalid("description is longer than %d characters", maxDescriptionLength)
	}
	return cmp.Or(text.CheckLine("name", name, maxNameLength), text.Check("description", description))
}
