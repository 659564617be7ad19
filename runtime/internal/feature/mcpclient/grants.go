package mcpclient

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

const (
	// discoveryWait is how long a grant or a list waits to learn a server's tools.
	discoveryWait = 3 * time.Second

	maxPatternLength = 256
)

// Grant lets an agent or a user use a server's tools.
type Grant struct {
	AgentID  string `json:"agent_id,omitempty" doc:"The agent's id; its key is taken too."`
	AgentKey string `json:"agent_key,omitempty"`
	UserID   string `json:"user_id,omitempty"`

	ToolAllow []string `json:"tool_allow" required:"false" doc:"Names of tools, in which * stands for anything. If empty, all."`
	ToolDeny  []string `json:"tool_deny" required:"false" doc:"Wins over tool_allow, whatever the letter case."`

	// The rest is only shown. It is ignored in a grant that is sent back.
	Version   int64    `json:"version,omitzero"`
	Suspended bool     `json:"suspended,omitzero" doc:"The grant allows nothing, as when a denial names no tool. The warnings say why."`
	Withheld  []string `json:"withheld,omitempty" doc:"New tools that cannot be called, since one may be a denied tool under a new name."`
	Warnings  []string `json:"warnings,omitempty"`
}

// Grants are those of one server.
type Grants struct {
	Grants           []Grant `json:"grants"`
	RequireUserGrant bool    `json:"require_user_grant"`
}

// rule is a grant as it is stored.
type rule struct {
	Holder

	Allow list `db:"tool_allow"`
	Deny  list `db:"tool_deny"`

	Version int64 `db:"version"`
	// ReviewedVersion is the tenant's version when an admin last reviewed the denials.
	ReviewedVersion int64 `db:"reviewed_version"`
	// Unchecked is set if the server had listed no tool when the grant was written.
	Unchecked bool `db:"unchecked"`
}

// size is about how many bytes its lists take.
func (r rule) size() (size int) {
	for _, name := range slices.Concat(r.Allow, r.Deny) {
		size += len(name) + len(`"",`)
	}
	return size
}

// grantEntry is a stored grant with its effect, which is worked out on first use.
type grantEntry struct {
	rule

	effect func() *effect
}

// permit is the grants that one caller's use of a server rests on.
type permit []*effect

func (p permit) permits(tool string) bool {
	return !slices.ContainsFunc(p, func(e *effect) bool { return !e.permits(tool) })
}

// awaitsAdmin reports whether a tool is refused only until an admin has corrected a denial.
func (p permit) awaitsAdmin(tool string) bool {
	return !p.permits(tool) && !slices.ContainsFunc(p, func(e *effect) bool { return !e.covers(tool) })
}

// permit is the one rule for listing and for calling.
func (e *entry) permit(caller access.Caller) (permit, bool) {
	agent, agentHas := e.grants[Holder{KindAgent, caller.Agent.ID}]
	user, userHas := e.grants[Holder{KindUser, caller.UserID}]
	switch {
	case !agentHas:
		return nil, false
	case userHas:
		return permit{agent.effect(), user.effect()}, true
	}
	return permit{agent.effect()}, !e.RequireUserGrant
}

// granted reports whether the lists of any agent let a tool through.
func (e *entry) granted(tool string) bool {
	for holder, grant := range e.grants {
		if holder.Kind == KindAgent && grant.effect().covers(tool) {
			return true
		}
	}
	return false
}

// denied reports whether any grant denies a tool.
func (e *entry) denied(tool string) bool {
	for _, grant := range e.grants {
		if grant.effect().denied[tool] {
			return true
		}
	}
	return false
}

const ruleColumns = `g.kind, g.subject, g.tool_allow, g.tool_deny, g.version, g.reviewed_version, g.unchecked`

func readGrants(ctx context.Context, q db.Querier, serverID string, index func() *toolIndex) (map[Holder]grantEntry, error) {
	var rules []rule
	err := q.SelectContext(ctx, &rules, `SELECT `+ruleColumns+` FROM mcp_grants g WHERE server_id = $1`, serverID)
	grants := make(map[Holder]grantEntry, len(rules))
	for _, stored := range rules {
		grants[stored.Holder] = grantEntry{stored, sync.OnceValue(func() *effect { return index().effectOf(stored) })}
	}
	return grants, err
}

// Grants lists a server's grants.
func (s *Service) Grants(ctx context.Context, p access.Principal, ref string) (Grants, error) {
	found, err := s.findForAdmin(ctx, p, ref)
	if err != nil {
		return Grants{}, err
	}
	grants, err := s.showGrants(ctx, found)
	return Grants{Grants: grants, RequireUserGrant: found.RequireUserGrant}, err
}

func (s *Service) findForAdmin(ctx context.Context, p access.Principal, ref string) (*entry, error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return nil, err
	}
	return s.find(ctx, p.TenantID, ref)
}

func (s *Service) showGrants(ctx context.Context, e *entry) ([]Grant, error) {
	var rows []struct {
		rule

		AgentKey string `db:"agent_key"`
	}
	err := s.db.SelectContext(ctx, &rows, `
		SELECT `+ruleColumns+`, COALESCE(a.key, '') AS agent_key
		FROM mcp_grants g LEFT JOIN agents a ON g.kind = $2 AND a.id = g.subject
		WHERE g.server_id = $1 ORDER BY g.kind, agent_key, g.subject`, e.ID, KindAgent)
	var grants []Grant
	for _, stored := range rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		grants = append(grants, stored.show(stored.AgentKey, e.index()))
	}
	return grants, err
}

func (r rule) show(agentKey string, index *toolIndex) Grant {
	effect := index.effectOf(r)
	shown := Grant{
		ToolAllow: r.Allow, ToolDeny: r.Deny,
		Version: effect.version, Suspended: effect.suspended(), Withheld: effect.withheld, Warnings: effect.warnings,
	}
	if r.Kind == KindUser {
		shown.UserID = r.Subject
	} else {
		shown.AgentID, shown.AgentKey = r.Subject, agentKey
	}
	return shown
}

// Grant gives an agent or a user a grant, in place of any that it had.
func (s *Service) Grant(ctx context.Context, p access.Principal, ref, kind string, wanted Grant, precondition db.Precondition) (made Grant, err error) {
	found, err := s.findForAdmin(ctx, p, ref)
	if err != nil {
		return made, err
	}
	if wanted.holder().Kind != kind {
		return made, fault.Invalid("this grant takes %s_id", kind)
	}
	if err := wanted.checkLists(); err != nil {
		return made, err
	}
	switch {
	case found.Enabled && slices.ContainsFunc(slices.Concat(wanted.ToolAllow, wanted.ToolDeny), found.lacks):
		// Only a new listing tells a slip from a tool that has not been seen yet.
		found.read(ctx, s.pool.Use, p.UserID, trace.ChannelAPI, time.Now()) //nolint:errcheck // a server that is down can be granted too
	case len(found.pins) == 0:
		// What is granted is the tools as they are now, so they are pinned now if they can be.
		s.discover(ctx, p.UserID, trace.ChannelAPI, found)
	}
	_, err = s.edit(ctx, p, found.ID, "grant", func(tx *writeTx, server *row) (string, error) {
		e, err := s.loadLocked(ctx, tx, p.TenantID, server.ID)
		if err == nil {
			made, err = e.replaceGrant(ctx, tx, p, wanted, precondition)
		}
		return made.describe(), err
	})
	return made, err
}

func (e *entry) replaceGrant(ctx context.Context, tx *writeTx, p access.Principal, wanted Grant, precondition db.Precondition) (Grant, error) {
	holder, agentKey, err := identify(ctx, tx, p, wanted.holder())
	if err != nil {
		return Grant{}, err
	}
	versionBefore := e.grantVersion(holder)
	if err := tx.expect(precondition, "the grant of "+cmp.Or(agentKey, holder.Subject), versionBefore); err != nil {
		return Grant{}, err
	}
	if e.index().effectOf(rule{Allow: wanted.ToolAllow, Deny: wanted.ToolDeny}).tooCostly() {
		return Grant{}, fault.Invalid("this grant has %s", tooManyPatterns)
	}
	wanted.ToolAllow, wanted.ToolDeny = e.splitAll(wanted.ToolAllow), e.splitAll(wanted.ToolDeny)
	if err := wanted.checkLists(); err != nil {
		return Grant{}, err
	}
	for _, denial := range wanted.ToolDeny {
		if err := e.checkDenial(denial); err != nil {
			return Grant{}, err
		}
	}
	before, existed := e.grants[holder]
	after := rule{Holder: holder, Allow: e.ownNames(wanted.ToolAllow), Deny: e.ownNames(wanted.ToolDeny), Version: tx.version, ReviewedVersion: tx.version}
	if existed && precondition.ExpectedVersion == nil && slices.Equal(after.Deny, before.Deny) {
		// A script that repeats its denials has not looked at what the grant withholds.
		after.ReviewedVersion = before.ReviewedVersion
	}
	made := after.show(agentKey, e.index())
	made.Version = precondition.Version(versionBefore, made.Version)
	if dropped := slices.DeleteFunc(slices.Clone(before.Deny), func(denial string) bool { return slices.Contains(after.Deny, denial) }); len(dropped) > 0 {
		made.Warnings = append(made.Warnings, "the grant that this replaces also denied "+quoteFew(dropped))
	}
	if err := storeGrant(ctx, tx, e.ID, after); err != nil || after.size() <= before.size() {
		return made, err
	}
	return made, checkWorkspaceGrants(ctx, tx, e.TenantID)
}

// grantVersion is 0 if the holder has no grant.
func (e *entry) grantVersion(holder Holder) int64 {
	if grant, exists := e.grants[holder]; exists {
		return grant.effect().version
	}
	return 0
}

func (g Grant) checkLists() error {
	if len(g.ToolAllow)+len(g.ToolDeny) > connection.MaxTools {
		return fault.Invalid("a grant names at most %d tools", connection.MaxTools)
	}
	for _, pattern := range slices.Concat(g.ToolAllow, g.ToolDeny) {
		if pattern = strings.TrimSpace(pattern); pattern == "" {
			return fault.Invalid("a tool's name is empty")
		}
		if err := text.CheckLine("a tool's name", pattern, maxPatternLength); err != nil {
			return err
		}
	}
	return nil
}

func (g Grant) holder() Holder {
	switch agent := cmp.Or(g.AgentID, g.AgentKey); {
	case agent != "" && g.UserID == "":
		return Holder{KindAgent, agent}
	case agent == "" && g.UserID != "":
		return Holder{KindUser, g.UserID}
	}
	return Holder{}
}

func (g Grant) describe() string {
	return Holder{g.holder().Kind, cmp.Or(g.AgentKey, g.UserID)}.String() +
		" allow=" + cmp.Or(strings.Join(g.ToolAllow, ","), "*") + " deny=" + strings.Join(g.ToolDeny, ",")
}

// identify finds the agent or the member that a holder names.
func identify(ctx context.Context, q db.Querier, p access.Principal, typed Holder) (holder Holder, agentKey string, err error) {
	switch holder.Kind = typed.Kind; typed.Kind {
	case KindUser:
		member, err := tenant.FindMember(ctx, q, p, typed.Subject)
		return Holder{KindUser, member.UserID}, "", err
	case KindAgent:
		err = q.QueryRowxContext(ctx, `SELECT id, key FROM agents WHERE tenant_id = $1 AND $2 IN (key, id)`,
			p.TenantID, text.Clip(spell(typed.Subject), maxPatternLength)).Scan(&holder.Subject, &agentKey)
		return holder, agentKey, db.OrNotFound(err, "there is no agent %.100q", typed.Subject)
	}
	return holder, "", fault.Invalid("a grant names either an agent or a user")
}

func storeGrant(ctx context.Context, tx *writeTx, serverID string, r rule) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO mcp_grants (server_id, kind, subject, tool_allow, tool_deny, version, reviewed_version, unchecked)
		VALUES ($1, $2, $3, $4, $5, $6, $7, NOT EXISTS (SELECT 1 FROM mcp_tools WHERE server_id = $1))
		ON CONFLICT (server_id, kind, subject) DO UPDATE
		SET tool_allow = $4, tool_deny = $5, version = $6, reviewed_version = $7, unchecked = excluded.unchecked`,
		serverID, r.Kind, r.Subject, r.Allow, r.Deny, r.Version, r.ReviewedVersion)
	if err == nil && r.Kind == KindUser {
		// This outlasts the grant: taking the last one away must not let everyone in.
		_, err = tx.ExecContext(ctx, `
			UPDATE mcp_servers SET require_user_grant = TRUE, settings_version = $2 WHERE id = $1 AND NOT require_user_grant`, serverID, tx.version)
	}
	return err
}

// Revoke takes away an agent's or a user's grant.
func (s *Service) Revoke(ctx context.Context, p access.Principal, ref string, typed Holder, precondition db.Precondition) error {
	return s.administer(ctx, p, ref, "revoke", func(tx *writeTx, server *row) (string, error) {
		holder, agentKey, err := identify(ctx, tx, p, typed)
		if err != nil {
			return "", err
		}
		e, err := s.loadLocked(ctx, tx, p.TenantID, server.ID)
		if err != nil {
			return "", err
		}
		named, version := Holder{holder.Kind, cmp.Or(agentKey, holder.Subject)}, e.grantVersion(holder)
		if version == 0 {
			return "", fault.NotFound("the %s %q has no grant for %s", named.Kind, named.Subject, server.Name)
		}
		if err := tx.expect(precondition, "the grant of "+named.Subject, version); err != nil {
			return "", err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM mcp_grants WHERE server_id = $1 AND kind = $2 AND subject = $3`, server.ID, holder.Kind, holder.Subject)
		return named.String(), err
	})
}

func checkNoUserGrants(ctx context.Context, tx *writeTx, server *row) error {
	var count int
	err := tx.GetContext(ctx, &count, `SELECT COUNT(*) FROM mcp_grants WHERE server_id = $1 AND kind = $2`, server.ID, KindUser)
	if err == nil && count > 0 {
		return fault.Conflict("%s has grants to users; revoke them before opening it to all", server.Name)
	}
	return err
}
