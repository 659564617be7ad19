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

// Behavior is how an agent answers.
type Behavior struct {
	Instructions string   `json:"instructions"`
	Models       []string `json:"models" doc:"Each is provider/model, in the order they are tried. Empty: the workspace's default."`
	Version      int64    `json:"version" doc:"The agent's."`
}

// BehaviorChange is an edit; what is left out stays as it is.
type BehaviorChange struct {
	db.Precondition

	Instructions *string   `json:"instructions,omitzero"`
	Models       *[]string `json:"models,omitzero" doc:"Each is provider/model, in the order they are tried. Empty: the workspace's default."`
}

// Defaults are the models of the agents that have none of their own.
type Defaults struct {
	Models  []string `json:"models" doc:"Each is provider/model, in the order they are tried."`
	Version int64    `json:"version" doc:"Each change raises it."`
}

// DefaultsChange replaces the default models.
type DefaultsChange struct {
	db.Precondition

	Models []string `json:"models" doc:"Each is provider/model, in the order they are tried."`
	// ReadVersion lets a program send back, with other models, the object that it read.
	ReadVersion *int `json:"version,omitzero" minimum:"1" doc:"The same as expected_version."`
}

// modelList is stored one model a line.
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

// setup is all that a turn needs to know.
type setup struct {
	Slug            string    `db:"slug"`
	Defaults        modelList `db:"default_models"`
	DefaultsVersion int64     `db:"default_models_version"`
	Models          modelList `db:"models"`
	Instructions    string    `db:"instructions"`

	providers []stored
}

// readSetup leaves the agent's part empty if there is no such agent.
func (s *Service) readSetup(ctx context.Context, q db.Querier, tenantID, agentID string) (set setup, err error) {
	err = q.GetContext(ctx, &set, `
		SELECT t.slug, t.default_models, t.default_models_version, COALESCE(a.models, '') AS models, COALESCE(a.instructions, '') AS instructions
		FROM tenants t LEFT JOIN agents a ON a.tenant_id = t.id AND a.id = $2 WHERE t.id = $1`, tenantID, agentID)
	if err != nil {
		return set, err
	}
	err = q.SelectContext(ctx, &set.providers, `SELECT `+storedColumns+` FROM providers WHERE tenant_id = $1 ORDER BY name`, tenantID)

	// Only the operator's own tenant may run the CLI with no key: the path may be
	// that of a script which signs in as the operator. A stored provider comes first.
	if set.Slug == access.Default && s.options.ClaudeCLI != "" {
		set.providers = append(set.providers, stored{Provider: Provider{ID: tenantID, Name: TypeClaudeCLI, Type: TypeClaudeCLI}})
		if len(set.Defaults) == 0 {
			first := slices.IndexFunc(set.providers, func(p stored) bool { return p.Type == TypeClaudeCLI })
			set.Defaults = modelList{set.providers[first].Name}
		}
	}
	return set, err
}

// A model is one that can be asked.
type model struct {
	stored

	label string // provider/model
	id    string // as the provider knows it; empty for the CLI's own choice
}

func (set setup) model(typed string) (model, error) {
	typed = strings.TrimSpace(typed)
	if err := text.CheckLine("a model", typed, maxModelLength); err != nil {
		return model{}, err
	}
	name, id, _ := strings.Cut(typed, "/")
	at := slices.IndexFunc(set.providers, func(p stored) bool { return strings.EqualFold(p.Name, name) })
	switch {
	case strings.ContainsFunc(typed, unicode.IsSpace):
		return model{}, fault.Invalid("the model %q holds a space", typed)
	case at < 0:
		return model{}, fault.Invalid("there is no provider %q: a model is written provider/model, and `dewee providers add` adds a provider", name)
	}
	found := model{stored: set.providers[at], label: set.providers[at].Name, id: id}
	if id != "" {
		found.label += "/" + id
	} else if found.Type != TypeClaudeCLI {
		return model{}, fault.Invalid("name one of the provider's models, as in %s/MODEL", found.Name)
	}
	return found, nil
}

// parseModels gives each model its one spelling.
func (set setup) parseModels(typed []string) (list modelList, err error) {
	if len(typed) > maxModels {
		return nil, fault.Invalid("give at most %d models", maxModels)
	}
	for _, each := range typed {
		found, err := set.model(each)
		if err != nil {
			return nil, err
		}
		if slices.Contains(list, found.label) {
			return nil, fault.Invalid("%s is listed twice", found.label)
		}
		list = append(list, found.label)
	}
	return list, nil
}

// Defaults returns the tenant's default models.
func (s *Service) Defaults(ctx context.Context, p access.Principal) (Defaults, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Defaults{}, err
	}
	set, err := s.readSetup(ctx, s.db, p.TenantID, "")
	return Defaults{Models: set.Defaults, Version: set.DefaultsVersion}, err
}

// SetDefaults replaces the tenant's default models.
func (s *Service) SetDefaults(ctx context.Context, p access.Principal, wanted DefaultsChange) (now Defaults, err error) {
	wanted.ExpectedVersion = cmp.Or(wanted.ExpectedVersion, wanted.ReadVersion)
	err = s.administer(ctx, p, func(tx *db.Tx) error {
		set, err := s.readSetup(ctx, tx, p.TenantID, "")
		if err != nil {
			return err
		}
		models, err := set.parseModels(wanted.Models)
		if err := cmp.Or(wanted.Check(tx, "default-models", set.DefaultsVersion), err); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			UPDATE tenants SET default_models = $1, default_models_version = default_models_version + 1 WHERE id = $2`, models, p.TenantID); err != nil {
			return err
		}
		if set, err = s.readSetup(ctx, tx, p.TenantID, ""); err != nil { // an empty list may mean the CLI
			return err
		}
		now = Defaults{Models: set.Defaults, Version: wanted.Version(set.DefaultsVersion-1, set.DefaultsVersion)}
		return audit.Record(ctx, tx, p, "provider.default", strings.Join(models, ", "))
	})
	return now, err
}

// Behavior returns an agent's instructions and its own models.
func (s *Service) Behavior(ctx context.Context, p access.Principal, agentKeyOrID string) (Behavior, error) {
	agent, err := tenant.New(s.db).Agent(ctx, p, agentKeyOrID)
	if err := cmp.Or(p.Require(access.OperatorRead), err); err != nil {
		return Behavior{}, err
	}
	set, err := s.readSetup(ctx, s.db, p.TenantID, agent.ID)
	return Behavior{Instructions: set.Instructions, Models: set.Models, Version: agent.Version}, err
}

// SetBehavior edits an agent's instructions and models.
func (s *Service) SetBehavior(ctx context.Context, p access.Principal, agentKeyOrID string, change BehaviorChange) (Behavior, error) {
	return s.SetAgent(ctx, p, agentKeyOrID, change, tenant.AgentChange{})
}

// SetAgent is SetBehavior together with a change of the agent's name and description, under the precondition of change.
func (s *Service) SetAgent(ctx context.Context, p access.Principal, agentKeyOrID string, change BehaviorChange, described tenant.AgentChange) (now Behavior, err error) {
	agent, err := tenant.New(s.db).Agent(ctx, p, agentKeyOrID)
	if err := cmp.Or(p.Require(access.OperatorAdmin), err); err != nil {
		return Behavior{}, err
	}
	err = s.administer(ctx, p, func(tx *db.Tx) error {
		version, err := tenant.ReviseAgent(ctx, tx, agent, change.Precondition)
		if err != nil {
			return err
		}
		if err := tenant.DescribeAgent(ctx, tx, p, agent.ID, described); err != nil {
			return err
		}
		set, err := s.readSetup(ctx, tx, p.TenantID, agent.ID)
		if err != nil {
			return err
		}
		if err := set.apply(change); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE agents SET instructions = $1, models = $2 WHERE id = $3`, set.Instructions, set.Models, agent.ID); err != nil {
			return err
		}
		now = Behavior{Instructions: set.Instructions, Models: set.Models, Version: version}
		return audit.Record(ctx, tx, p, "agent.configure", agent.Key)
	})
	return now, err
}

func (set *setup) apply(change BehaviorChange) (err error) {
	if change.Instructions != nil {
		if len(*change.Instructions) > maxInstructionsBytes {
			return fault.TooLarge("instructions are longer than %d KiB; keep reference text in the agent's memory", maxInstructionsBytes>>10)
		}
		if set.Instructions, err = text.Normalize("instructions", *change.Instructions); err != nil {
			return err
		}
	}
	if change.Models != nil {
		set.Models, err = set.parseModels(*change.Models)
	}
	return err
}
