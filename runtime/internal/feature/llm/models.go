package llm

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const (
	maxModels            = 8
	maxModelLength       = 300
	maxInstructionsBytes = 64 << 10
)

// Behavior is an agent's instructions and models.
type Behavior struct {
	Instructions string   `json:"instructions"`
	Models       []string `json:"models" doc:"Each is provider/model, in the order they are tried. Empty: the workspace's default."`
	Version      int64    `json:"version" doc:"The agent's."`
}

// BehaviorChange is an edit to a Behavior. Nil fields are left unchanged.
type BehaviorChange struct {
	db.Precondition

	Instructions *string   `json:"instructions,omitzero"`
	Models       *[]string `json:"models,omitzero" doc:"Each is provider/model, in the order they are tried. Empty: the workspace's default."`
}

// Defaults are the models used by agents that have none of their own.
type Defaults struct {
	Models  []string `json:"models" doc:"Each is provider/model, in the order they are tried."`
	Version int64    `json:"version" doc:"Each change raises it."`
}

// DefaultsChange replaces the default models.
type DefaultsChange struct {
	db.Precondition

	Models []string `json:"models" doc:"Each is provider/model, in the order they are tried."`
	// ReadVersion lets a client read Defaults, change the models, and send the same object back.
	ReadVersion *int `json:"version,omitzero" minimum:"1" doc:"The same as expected_version."`
}

// A modelList is a list of provider/model labels, stored one per line.
type modelList []string

func (l modelList) Value() (driver.Value, error) { return strings.Join(l, "\n"), nil }

func (l *modelList) Scan(column any) error {
	*l = strings.Fields(fmt.Sprintf("%s", column))
	return nil
}

func providerOf(model string) string {
	name, _, _ := strings.Cut(model, "/")
	return name
}

// modelConfig is the tenant's and the agent's settings that a turn needs in order to call a model.
type modelConfig struct {
	Slug            string    `db:"slug"`
	Defaults        modelList `db:"default_models"`
	DefaultsVersion int64     `db:"default_models_version"`
	Models          modelList `db:"models"`
	Instructions    string    `db:"instructions"`

	providers []providerRow
}

// loadConfig reads a modelConfig. It leaves Models and Instructions empty if the agent does not exist.
func (s *Service) loadConfig(ctx context.Context, q db.Querier, tenantID, agentID string) (cfg modelConfig, err error) {
	err = q.GetContext(ctx, &cfg, `
		SELECT t.slug, t.default_models, t.default_models_version, COALESCE(a.models, '') AS models, COALESCE(a.instructions, '') AS instructions
		FROM tenants t LEFT JOIN agents a ON a.tenant_id = t.id AND a.id = $2 WHERE t.id = $1`, tenantID, agentID)
	if err != nil {
		return cfg, err
	}
	err = q.SelectContext(ctx, &cfg.providers, `SELECT `+rowColumns+` FROM providers WHERE tenant_id = $1 ORDER BY name`, tenantID)

	// Only the default tenant, the operator's own, gets a built-in CLI provider with no key, because the
	// CLI path may be a script that signs in as the operator. It goes last, so a stored provider wins.
	if cfg.Slug == access.Default && s.options.ClaudeCLI != "" {
		cfg.providers = append(cfg.providers, providerRow{Provider: Provider{ID: tenantID, Name: TypeClaudeCLI, Type: TypeClaudeCLI}})
		if len(cfg.Defaults) == 0 {
			first := slices.IndexFunc(cfg.providers, func(p providerRow) bool { return p.Type == TypeClaudeCLI })
			cfg.Defaults = modelList{cfg.providers[first].Name}
		}
	}
	return cfg, err
}

// A model is a provider/model label resolved to its provider.
type model struct {
	providerRow

	label string // provider/model
	id    string // the provider's name for the model; empty lets the Claude CLI choose
}

func (cfg modelConfig) resolve(label string) (model, error) {
	label = strings.TrimSpace(label)
	if err := text.CheckLine("a model", label, maxModelLength); err != nil {
		return model{}, err
	}
	name, id, _ := strings.Cut(label, "/")
	i := slices.IndexFunc(cfg.providers, func(p providerRow) bool { return strings.EqualFold(p.Name, name) })
	switch {
	case strings.ContainsFunc(label, unicode.IsSpace):
		return model{}, fault.Invalid("the model %q holds a space", label)
	case i < 0:
		return model{}, fault.Invalid("there is no provider %q: a model is written provider/model, and `dewee providers add` adds a provider", name)
	}
	m := model{providerRow: cfg.providers[i], label: cfg.providers[i].Name, id: id}
	if id != "" {
		m.label += "/" + id
	} else if m.Type != TypeClaudeCLI {
		return model{}, fault.Invalid("name one of the provider's models, as in %s/MODEL", m.Name)
	}
	return m, nil
}

// parseModels validates a list of models and returns their canonical labels.
func (cfg modelConfig) parseModels(labels []string) (list modelList, err error) {
	if len(labels) > maxModels {
		return nil, fault.Invalid("give at most %d models", maxModels)
	}
	for _, label := range labels {
		m, err := cfg.resolve(label)
		if err != nil {
			return nil, err
		}
		if slices.Contains(list, m.label) {
			return nil, fault.Invalid("%s is listed twice", m.label)
		}
		list = append(list, m.label)
	}
	return list, nil
}

// Defaults returns the tenant's default models.
func (s *Service) Defaults(ctx context.Context, p access.Principal) (Defaults, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Defaults{}, err
	}
	cfg, err := s.loadConfig(ctx, s.db, p.TenantID, "")
	return Defaults{Models: cfg.Defaults, Version: cfg.DefaultsVersion}, err
}

// SetDefaults replaces the tenant's default models.
func (s *Service) SetDefaults(ctx context.Context, p access.Principal, change DefaultsChange) (updated Defaults, err error) {
	change.ExpectedVersion = cmp.Or(change.ExpectedVersion, change.ReadVersion)
	err = s.tenants.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		cfg, err := s.loadConfig(ctx, tx, p.TenantID, "")
		if err != nil {
			return err
		}
		models, err := cfg.parseModels(change.Models)
		if err := cmp.Or(change.Check(tx, "default-models", cfg.DefaultsVersion), err); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			UPDATE tenants SET default_models = $1, default_models_version = default_models_version + 1 WHERE id = $2`, models, p.TenantID); err != nil {
			return err
		}
		if cfg, err = s.loadConfig(ctx, tx, p.TenantID, ""); err != nil { // reload: an empty list may default to the CLI
			return err
		}
		updated = Defaults{Models: cfg.Defaults, Version: change.Version(cfg.DefaultsVersion-1, cfg.DefaultsVersion)}
		return audit.Record(ctx, tx, p, "provider.default", strings.Join(models, ", "))
	})
	return updated, err
}

// Behavior returns an agent's instructions and its own models.
func (s *Service) Behavior(ctx context.Context, p access.Principal, agentKeyOrID string) (Behavior, error) {
	agent, err := s.tenants.Agent(ctx, p, agentKeyOrID)
	if err := cmp.Or(p.Require(access.OperatorRead), err); err != nil {
		return Behavior{}, err
	}
	cfg, err := s.loadConfig(ctx, s.db, p.TenantID, agent.ID)
	return Behavior{Instructions: cfg.Instructions, Models: cfg.Models, Version: agent.Version}, err
}

// SetBehavior edits an agent's instructions and models.
func (s *Service) SetBehavior(ctx context.Context, p access.Principal, agentKeyOrID string, change BehaviorChange) (Behavior, error) {
	return s.SetAgent(ctx, p, agentKeyOrID, change, tenant.AgentChange{})
}

// SetAgent is like SetBehavior, but also edits the agent's name and description. It checks the precondition
// in change, and ignores the one in details.
func (s *Service) SetAgent(ctx context.Context, p access.Principal, agentKeyOrID string, change BehaviorChange, details tenant.AgentChange) (updated Behavior, err error) {
	agent, err := s.tenants.Agent(ctx, p, agentKeyOrID)
	if err := cmp.Or(p.Require(access.OperatorAdmin), err); err != nil {
		return Behavior{}, err
	}
	err = s.tenants.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		version, err := tenant.BumpAgentVersion(ctx, tx, agent, change.Precondition)
		if err != nil {
			return err
		}
		if err := tenant.UpdateAgentTx(ctx, tx, p, agent.ID, details); err != nil {
			return err
		}
		cfg, err := s.loadConfig(ctx, tx, p.TenantID, agent.ID)
		if err != nil {
			return err
		}
		if err := cfg.apply(change); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE agents SET instructions = $1, models = $2 WHERE id = $3`, cfg.Instructions, cfg.Models, agent.ID); err != nil {
			return err
		}
		updated = Behavior{Instructions: cfg.Instructions, Models: cfg.Models, Version: version}
		return audit.Record(ctx, tx, p, "agent.configure", agent.Key)
	})
	return updated, err
}

func (cfg *modelConfig) apply(change BehaviorChange) (err error) {
	if change.Instructions != nil {
		if len(*change.Instructions) > maxInstructionsBytes {
			return fault.TooLarge("instructions are longer than %d KiB; keep reference text in the agent's memory", maxInstructionsBytes>>10)
		}
		if cfg.Instructions, err = text.Normalize("instructions", *change.Instructions); err != nil {
			return err
		}
	}
	if change.Models != nil {
		cfg.Models, err = cfg.parseModels(*change.Models)
	}
	return err
}
