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
	// discoveryTimeout is how long discoverTools waits for a server to list its tools.
	discoveryTimeout = 3 * time.Second

	maxPatternLength = 256
)

// Grant lets an agent or a user use a server's tools.
type Grant struct {
	AgentID  string `json:"agent_id,omitempty" doc:"The agent's id; its key is taken too."`
	AgentKey string `json:"agent_key,omitempty"`
	UserID   string `json:"user_id,omitempty"`

	ToolAllow []string `json:"tool_allow" required:"false" doc:"Names of tools, in which * stands for anything. If empty, all."`
	ToolDeny  []string `json:"tool_deny" required:"false" doc:"Wins over tool_allow, whatever the letter case."`

	// The remaining fields are ignored in a request. An import reads Suspended.
	Version   int64    `json:"version,omitzero"`
	Suspended bool     `json:"suspended,omitzero" doc:"The grant allows nothing, as when a denial names no tool. The warnings say why."`
	Withheld  []string `json:"withheld,omitempty" doc:"New tools that cannot be called, since one may be a denied tool under a new name."`
	Warnings  []string `json:"warnings,omitempty"`
}

// GrantList lists one server's grants.
type GrantList struct {
	Grants           []Grant `json:"grants"`
	RequireUserGrant bool    `json:"require_user_grant"`
}

type grantRow struct {
	Holder

	Allow stringList `db:"tool_allow"`
	Deny  stringList `db:"tool_deny"`

	Version int64 `db:"version"`
	// ReviewedVersion is the tenant's version when an admin last reviewed the denials.
	ReviewedVersion int64 `db:"reviewed_version"`
	// Unchecked is set if the server had listed no tool when the grant was written, or if it was imported as suspended.
	Unchecked bool `db:"unchecked"`
}

// size estimates the stored size of the two lists, in bytes.
func (r grantRow) size() (size int) {
	for _, name := range slices.Concat(r.Allow, r.Deny) {
		size += len(name) + len(`"",`)
	}
	return size
}

// grantEntry is a stored grant with its policy, which is computed on first use.
type grantEntry struct {
	grantRow

	policy func() *policy
}

// policySet holds the policies that apply to one caller: the agent's, and the user's if there is one.
type policySet []*policy

func (p policySet) allows(tool string) bool {
	return !slices.ContainsFunc(p, func(pol *policy) bool { return !pol.allows(tool) })
}

// awaitsAdmin reports whether a tool is refused only because a grant is suspended or withholds it.
func (p policySet) awaitsAdmin(tool string) bool {
	return !p.allows(tool) && !slices.ContainsFunc(p, func(pol *policy) bool { return !pol.listsAllow(tool) })
}

// policiesFor returns the caller's policies, and false if a required grant is missing. Listing and
// calling both use it, so they always agree.
func (e *serverEntry) policiesFor(caller access.Caller) (policySet, bool) {
	agent, agentHas := e.grants[Holder{KindAgent, caller.Agent.ID}]
	user, userHas := e.grants[Holder{KindUser, caller.UserID}]
	switch {
	case !agentHas:
		return nil, false
	case userHas:
		return policySet{agent.policy(), user.policy()}, true
	}
	return policySet{agent.policy()}, !e.RequireUserGrant
}

// isGranted reports whether the lists of any agent's grant allow a tool.
func (e *serverEntry) isGranted(tool string) bool {
	for holder, grant := range e.grants {
		if holder.Kind == KindAgent && grant.policy().listsAllow(tool) {
			return true
		}
	}
	return false
}

func (e *serverEntry) isDenied(tool string) bool {
	for _, grant := range e.grants {
		if grant.policy().denied[tool] {
			return true
		}
	}
	return false
}

const grantColumns = `g.kind, g.subject, g.tool_allow, g.tool_deny, g.version, g.reviewed_version, g.unchecked`

func readGrants(ctx context.Context, q db.Querier, serverID string, index func() *toolIndex) (map[Holder]grantEntry, error) {
	var rows []grantRow
	err := q.SelectContext(ctx, &rows, `SELECT `+grantColumns+` FROM mcp_grants g WHERE server_id = $1`, serverID)
	grants := make(map[Holder]grantEntry, len(rows))
	for _, row := range rows {
		grants[row.Holder] = grantEntry{row, sync.OnceValue(func() *policy { return index().evaluate(row) })}
	}
	return grants, err
}

// Grants lists a server's grants.
func (s *Service) Grants(ctx context.Context, p access.Principal, ref string) (GrantList, error) {
	e, err := s.findAuthorized(ctx, p, access.OperatorAdmin, ref)
	if err != nil {
		return GrantList{}, err
	}
	grants, err := s.listGrants(ctx, e)
	return GrantList{Grants: grants, RequireUserGrant: e.RequireUserGrant}, err
}

func (s *Service) listGrants(ctx context.Context, e *serverEntry) ([]Grant, error) {
	var rows []struct {
		grantRow

		AgentKey string `db:"agent_key"`
	}
	err := s.db.SelectContext(ctx, &rows, `
		SELECT `+grantColumns+`, COALESCE(a.key, '') AS agent_key
		FROM mcp_grants g LEFT JOIN agents a ON g.kind = $2 AND a.id = g.subject
		WHERE g.server_id = $1 ORDER BY g.kind, agent_key, g.subject`, e.ID, KindAgent)
	var grants []Grant
	for _, row := range rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		grants = append(grants, row.toGrant(row.AgentKey, e.index()))
	}
	return grants, err
}

func (r grantRow) toGrant(agentKey string, index *toolIndex) Grant {
	pol := index.evaluate(r)
	grant := Grant{
		ToolAllow: r.Allow, ToolDeny: r.Deny,
		Version: pol.version, Suspended: pol.suspended(), Withheld: pol.withheld, Warnings: pol.warnings,
	}
	if r.Kind == KindUser {
		grant.UserID = r.Subject
	} else {
		grant.AgentID, grant.AgentKey = r.Subject, agentKey
	}
	return grant
}

// Grant gives an agent or a user a grant, replacing any earlier one.
func (s *Service) Grant(ctx context.Context, p access.Principal, ref, kind string, grant Grant, precondition db.Precondition) (result Grant, err error) {
	current, err := s.findAuthorized(ctx, p, access.OperatorAdmin, ref)
	if err != nil {
		return result, err
	}
	if grant.holder().Kind != kind {
		return result, fault.Invalid("this grant takes %s_id", kind)
	}
	if err := grant.checkLists(); err != nil {
		return result, err
	}
	switch {
	case current.Enabled && slices.ContainsFunc(slices.Concat(grant.ToolAllow, grant.ToolDeny), current.isUnknownTool):
		// Fetch the tools again, to tell a typo from a tool that the server has just added.
		current.fetchTools(ctx, s.pool.Use, p.UserID, trace.ChannelAPI, time.Now()) //nolint:errcheck // a server that is down can be granted too
	case len(current.pins) == 0:
		// The admin is granting the tools as they are now, so try to pin them now.
		s.discoverTools(ctx, p.UserID, trace.ChannelAPI, current)
	}
	_, err = s.edit(ctx, p, current.ID, "grant", s.withEntry(ctx, func(tx *writeTx, e *serverEntry) (string, error) {
		result, err = e.replaceGrant(ctx, tx, p, grant, precondition)
		return result.auditDetail(), err
	}))
	return result, err
}

func (e *serverEntry) replaceGrant(ctx context.Context, tx *writeTx, p access.Principal, grant Grant, precondition db.Precondition) (Grant, error) {
	holder, agentKey, err := resolveHolder(ctx, tx, p, grant.holder())
	if err != nil {
		return Grant{}, err
	}
	versionBefore := e.grantVersion(holder)
	if err := tx.checkPrecondition(precondition, "the grant of "+cmp.Or(agentKey, holder.Subject), versionBefore); err != nil {
		return Grant{}, err
	}
	if e.index().evaluate(grantRow{Allow: grant.ToolAllow, Deny: grant.ToolDeny}).tooCostly() {
		return Grant{}, fault.Invalid("this grant has %s", tooManyPatterns)
	}
	grant.ToolAllow, grant.ToolDeny = e.splitEntries(grant.ToolAllow), e.splitEntries(grant.ToolDeny)
	if err := grant.checkLists(); err != nil {
		return Grant{}, err
	}
	for _, denial := range grant.ToolDeny {
		if err := e.checkDenial(denial); err != nil {
			return Grant{}, err
		}
	}
	before, existed := e.grants[holder]
	after := grantRow{Holder: holder, Allow: e.ownNames(grant.ToolAllow), Deny: e.ownNames(grant.ToolDeny), Version: tx.version, ReviewedVersion: tx.version}
	if existed && precondition.ExpectedVersion == nil && slices.Equal(after.Deny, before.Deny) {
		// A script that repeats the same denials has not reviewed the withheld tools, so keep them withheld.
		after.ReviewedVersion = before.ReviewedVersion
	}
	result := after.toGrant(agentKey, e.index())
	result.Version = precondition.Version(versionBefore, result.Version)
	if dropped := slices.DeleteFunc(slices.Clone(before.Deny), func(denial string) bool { return slices.Contains(after.Deny, denial) }); len(dropped) > 0 {
		result.Warnings = append(result.Warnings, "the grant that this replaces also denied "+quoteFew(dropped))
	}
	if err := storeGrant(ctx, tx, e.ID, after); err != nil || after.size() <= before.size() {
		return result, err
	}
	return result, checkWorkspaceGrants(ctx, tx, e.TenantID)
}

// grantVersion is 0 if the holder has no grant.
func (e *serverEntry) grantVersion(holder Holder) int64 {
	if grant, exists := e.grants[holder]; exists {
		return grant.policy().version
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

func (g Grant) auditDetail() string {
	return Holder{g.holder().Kind, cmp.Or(g.AgentKey, g.UserID)}.String() +
		" allow=" + cmp.Or(strings.Join(g.ToolAllow, ","), "*") + " deny=" + strings.Join(g.ToolDeny, ",")
}

// resolveHolder looks up the agent or the member that ref names.
func resolveHolder(ctx context.Context, q db.Querier, p access.Principal, ref Holder) (holder Holder, agentKey string, err error) {
	switch holder.Kind = ref.Kind; ref.Kind {
	case KindUser:
		member, err := tenant.FindMember(ctx, q, p, ref.Subject)
		return Holder{KindUser, member.UserID}, "", err
	case KindAgent:
		err = q.QueryRowxContext(ctx, `SELECT id, key FROM agents WHERE tenant_id = $1 AND $2 IN (key, id)`,
			p.TenantID, text.Truncate(normalizeRef(ref.Subject), maxPatternLength)).Scan(&holder.Subject, &agentKey)
		return holder, agentKey, db.OrNotFound(err, "there is no agent %.100q", ref.Subject)
	}
	return holder, "", fault.Invalid("a grant names either an agent or a user")
}

func storeGrant(ctx context.Context, tx *writeTx, serverID string, r grantRow) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO mcp_grants (server_id, kind, subject, tool_allow, tool_deny, version, reviewed_version, unchecked)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8 OR NOT EXISTS (SELECT 1 FROM mcp_tools WHERE server_id = $1))
		ON CONFLICT (server_id, kind, subject) DO UPDATE
		SET tool_allow = $4, tool_deny = $5, version = $6, reviewed_version = $7, unchecked = excluded.unchecked`,
		serverID, r.Kind, r.Subject, r.Allow, r.Deny, r.Version, r.ReviewedVersion, r.Unchecked)
	if err == nil && r.Kind == KindUser {
		// The flag stays set after a revoke, so revoking the last user's grant does not open the server to all.
		_, err = tx.ExecContext(ctx, `
			UPDATE mcp_servers SET require_user_grant = TRUE, settings_version = $2 WHERE id = $1 AND NOT require_user_grant`, serverID, tx.version)
	}
	return err
}

// Revoke deletes an agent's or a user's grant.
func (s *Service) Revoke(ctx context.Context, p access.Principal, ref string, holderRef Holder, precondition db.Precondition) error {
	return s.editAsAdmin(ctx, p, ref, "revoke", s.withEntry(ctx, func(tx *writeTx, e *serverEntry) (string, error) {
		holder, agentKey, err := resolveHolder(ctx, tx, p, holderRef)
		if err != nil {
			return "", err
		}
		named, version := Holder{holder.Kind, cmp.Or(agentKey, holder.Subject)}, e.grantVersion(holder)
		if version == 0 {
			return "", fault.NotFound("the %s %q has no grant for %s", named.Kind, named.Subject, e.Name)
		}
		if err := tx.checkPrecondition(precondition, "the grant of "+named.Subject, version); err != nil {
			return "", err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM mcp_grants WHERE server_id = $1 AND kind = $2 AND subject = $3`, e.ID, holder.Kind, holder.Subject)
		return named.String(), err
	}))
}

func checkNoUserGrants(ctx context.Context, tx *writeTx, server *serverRow) error {
	var count int
	err := tx.GetContext(ctx, &count, `SELECT COUNT(*) FROM mcp_grants WHERE server_id = $1 AND kind = $2`, server.ID, KindUser)
	if err == nil && count > 0 {
		return fault.Conflict("%s has grants to users; revoke them before opening it to all", server.Name)
	}
	return err
}
