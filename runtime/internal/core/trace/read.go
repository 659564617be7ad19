package trace

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Filter narrows a list of traces; an empty field matches all.
type Filter struct {
	db.Page

	Channel string `query:"channel" doc:"Such as mcp_public."`
	Status  Status `query:"status" enum:"running,completed,error,cancelled,refused"`
	UserID  string `query:"user_id" doc:"Only this user's. Below admin, it can only be the caller."`
}

// resolveUser returns the user whose traces p will be shown, or allUsers.
func (f Filter) resolveUser(p access.Principal) (string, error) {
	userID, err := access.ParseUserID(f.UserID)
	switch {
	case err != nil || canListAll(p):
		return userID, err
	case userID != "" && userID != p.UserID:
		return "", fault.Forbidden("only an admin sees other members' traces")
	}
	return p.UserID, nil
}

// chooseIndex returns the index that suits the filter, and the extra conditions that the query
// planner needs in order to use that partial index.
func (f Filter) chooseIndex(userID string) (name, conditions string) {
	const (
		user      = ` AND user_id = $2 AND user_id <> ''`
		channel   = ` AND channel = $3`
		notPublic = channel + ` AND channel <> 'mcp_public'`
		status    = ` AND status = $4 AND status <> 'completed'`
	)
	byUser, byStatus := userID != allUsers, f.Status != "" && f.Status != Completed
	byChannel := f.Channel != "" && f.Channel != ChannelPublicMCP
	switch {
	case byUser && byStatus:
		return "traces_by_user_and_status", user + status
	case byStatus && f.Channel != "":
		return "traces_by_channel_and_status", channel + status
	case byStatus:
		return "traces_by_status", status
	case byUser && byChannel:
		return "traces_by_user_and_channel", user + notPublic
	case byChannel:
		return "traces_by_channel", notPublic
	case byUser:
		return "traces_by_user", user
	default:
		return "", ""
	}
}

// List is a page of traces, newest first.
type List struct {
	Traces     []Trace `json:"traces"`
	NextCursor string  `json:"next_cursor,omitempty"`
}

// Detail is a trace with its spans.
type Detail struct {
	Trace

	Spans []Span `json:"spans"`
}

// visibleSQL matches the traces that a principal may see. $1 is their tenant id, $2 is canListAll
// and $3 is their user id.
const visibleSQL = `tenant_id = $1 AND ($2 OR user_id = $3)`

// canListAll reports whether p may list every trace in the tenant. That is true of admins, the
// operator and keys without an owner. Other members see only their own calls.
func canListAll(p access.Principal) bool {
	return p.Role.AtLeast(access.Admin) || p.UserID == "" && !p.IsAnonymous()
}

// List returns a page of traces. It first stores the traces that this process has queued.
func (r *Recorder) List(ctx context.Context, p access.Principal, filter Filter) (List, error) {
	var list List
	userID, err := filter.resolveUser(p)
	if err = cmp.Or(r.prepareRead(ctx, p), err); err != nil {
		return list, err
	}
	index, conditions := filter.chooseIndex(userID)
	// The subquery selects only ids, so that SQLite reads no row that the index alone can rule out.
	err = r.db.SelectContext(ctx, &list.Traces, `
		SELECT `+columns+` FROM traces WHERE tenant_id = $1 AND id IN (
			SELECT id FROM traces`+r.db.IndexedBy(index)+`
			WHERE tenant_id = $1 AND $2 IN ('', user_id) AND $3 IN ('', channel) AND $4 IN ('', status) AND id < $5`+conditions+`
			ORDER BY id DESC LIMIT $6)
		ORDER BY id DESC`,
		p.TenantID, userID, filter.Channel, filter.Status, filter.Before(), filter.QueryLimit())
	for i := range list.Traces {
		list.Traces[i].redactFor(p)
	}
	list.Traces, list.NextCursor = db.TrimPage(filter.Page, list.Traces, func(t Trace) string { return t.ID })
	return list, err
}

// Get returns one trace with its spans.
func (r *Recorder) Get(ctx context.Context, p access.Principal, id string) (Detail, error) {
	var found Detail
	if err := r.prepareRead(ctx, p); err != nil {
		return found, err
	}
	err := r.db.GetContext(ctx, &found.Trace, `SELECT `+columns+` FROM traces WHERE `+visibleSQL+` AND id = $4`,
		p.TenantID, canListAll(p), p.UserID, id)
	if err != nil {
		return found, db.OrNotFound(err, "trace not found")
	}
	found.redactFor(p)
	if (found.Channel == ChannelPublicMCP || found.Channel == ChannelWorkspaceMCP) && found.Status != Refused {
		// An MCP call has exactly one span, which is derived from the trace and not stored.
		found.Spans = []Span{{
			ID: found.ID, Kind: "tool_call", Name: found.Name, Status: found.Status,
			Error: found.Error, StartedAt: found.StartedAt, Duration: found.Duration,
		}}
		return found, nil
	}
	err = r.db.SelectContext(ctx, &found.Spans, `
		SELECT id, kind, name, status, reason, started_at, duration_us,
			CASE WHEN $1 THEN error ELSE '' END AS error, CASE WHEN $1 THEN output ELSE '' END AS output
		FROM spans WHERE tenant_id = $2 AND trace_id = $3 ORDER BY started_at, id`,
		p.CanSee(found.UserID), p.TenantID, id)
	return found, err
}

func (r *Recorder) prepareRead(ctx context.Context, p access.Principal) error {
	if err := p.Require(access.OperatorRead); err != nil {
		return err
	}
	// Ignore a flush that fails because the database is full or read-only: stored traces can still be read.
	if err := r.Flush(context.WithoutCancel(ctx)); !db.IsUnavailable(err) {
		return err
	}
	return nil
}

func (t *Trace) redactFor(p access.Principal) {
	if !p.CanSee(t.UserID) {
		t.PersonalPaths, t.Error = nil, ""
	}
}

// RevokedKey is a revoked key that a client still sends, with details of the latest refused request.
type RevokedKey struct {
	Name    string  `json:"name" db:"name"`
	Prefix  string  `json:"prefix" db:"key_prefix"`
	TraceID string  `json:"trace_id" db:"id"`
	Address string  `json:"address" db:"address"`
	TriedAt db.Time `json:"tried_at" db:"started_at"`
}

// RevokedKeysInUse returns the revoked keys used in the last day, judging by the latest 500 such
// refusals that p may list.
func (r *Recorder) RevokedKeysInUse(ctx context.Context, p access.Principal) (keys []RevokedKey, err error) {
	if err := r.prepareRead(ctx, p); err != nil {
		return nil, err
	}
	var refusals []RevokedKey
	err = r.db.SelectContext(ctx, &refusals, `
		SELECT id, key_prefix, address, started_at, COALESCE((SELECT name FROM api_keys WHERE api_keys.id = key_id), '') AS name
		FROM traces`+r.db.IndexedBy("traces_of_revoked_keys")+`
		WHERE `+visibleSQL+` AND reason = '`+access.ReasonRevoked+`' AND id >= $4 ORDER BY id DESC LIMIT 500`,
		p.TenantID, canListAll(p), p.UserID, db.FirstIDAt(time.Now().Add(-24*time.Hour)))
	for _, refusal := range refusals {
		if !slices.ContainsFunc(keys, func(key RevokedKey) bool { return key.Prefix == refusal.Prefix }) {
			keys = append(keys, refusal)
		}
	}
	return keys, err
}
