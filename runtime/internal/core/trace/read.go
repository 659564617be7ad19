package trace

import (
	"cmp"
	"context"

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

// user is whose traces p is to be shown, or everyone.
func (f Filter) user(p access.Principal) (string, error) {
	userID, err := access.ParseUserID(f.UserID)
	switch {
	case err != nil || seesAll(p):
		return userID, err
	case userID != "" && userID != p.UserID:
		return "", fault.Forbidden("only an admin sees other members' traces")
	}
	return p.UserID, nil
}

// index names the one index that suits the filter, and spells out the conditions
// that let a planner use it.
func (f Filter) index(userID string) (name, conditions string) {
	const (
		user      = ` AND user_id = $2 AND user_id <> ''`
		channel   = ` AND channel = $3`
		notPublic = channel + ` AND channel <> 'mcp_public'`
		status    = ` AND status = $4 AND status <> 'completed'`
	)
	byUser, byStatus := userID != everyone, f.Status != "" && f.Status != Completed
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

// Detail is a trace with its steps.
type Detail struct {
	Trace

	Spans []Span `json:"spans"`
}

// visible is true of the traces that a principal may know of. Its parameters
// are their tenant, seesAll and their user id.
const visible = `tenant_id = $1 AND ($2 OR user_id = $3)`

// seesAll is true of admins, and of the credentials that the operator holds or
// made without an owner. Other members see their own calls.
func seesAll(p access.Principal) bool {
	return p.Role.AtLeast(access.Admin) || p.UserID == "" && !p.IsAnonymous()
}

// List returns traces, including those that this process had yet to store.
func (r *Recorder) List(ctx context.Context, p access.Principal, filter Filter) (List, error) {
	var list List
	userID, err := filter.user(p)
	if err = cmp.Or(r.prepareRead(ctx, p), err); err != nil {
		return list, err
	}
	index, conditions := filter.index(userID)
	// The ids are found first, so that SQLite visits no row that the index can rule out.
	err = r.db.SelectContext(ctx, &list.Traces, `
		SELECT `+columns+` FROM traces WHERE tenant_id = $1 AND id IN (
			SELECT id FROM traces`+r.db.IndexedBy(index)+`
			WHERE tenant_id = $1 AND $2 IN ('', user_id) AND $3 IN ('', channel) AND $4 IN ('', status) AND id < $5`+conditions+`
			ORDER BY id DESC LIMIT $6)
		ORDER BY id DESC`,
		p.TenantID, userID, filter.Channel, filter.Status, filter.Before(), filter.Fetch())
	for i := range list.Traces {
		list.Traces[i].hideFrom(p)
	}
	list.Traces, list.NextCursor = db.Cut(filter.Page, list.Traces, func(t Trace) string { return t.ID })
	return list, err
}

// Get returns one trace with its spans.
func (r *Recorder) Get(ctx context.Context, p access.Principal, id string) (Detail, error) {
	var found Detail
	if err := r.prepareRead(ctx, p); err != nil {
		return found, err
	}
	err := r.db.GetContext(ctx, &found.Trace, `SELECT `+columns+` FROM traces WHERE `+visible+` AND id = $4`,
		p.TenantID, seesAll(p), p.UserID, id)
	if err != nil {
		return found, db.OrNotFound(err, "trace not found")
	}
	found.hideFrom(p)
	if (found.Channel == ChannelPublicMCP || found.Channel == ChannelWorkspaceMCP) && found.Status != Refused {
		// A call is its own only step, and is not stored twice.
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
		p.Sees(found.UserID), p.TenantID, id)
	return found, err
}

func (r *Recorder) prepareRead(ctx context.Context, p access.Principal) error {
	if err := p.Require(access.OperatorRead); err != nil {
		return err
	}
	// A database that is full or read-only can still show the traces that it has.
	if err := r.Flush(context.WithoutCancel(ctx)); !db.IsUnavailable(err) {
		return err
	}
	return nil
}

func (t *Trace) hideFrom(p access.Principal) {
	if !p.Sees(t.UserID) {
		t.OwnPaths, t.Error = nil, ""
	}
}
