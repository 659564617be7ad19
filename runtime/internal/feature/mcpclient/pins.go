package mcpclient

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// CodeHeld is the code for a call to a tool whose change awaits approval.
const CodeHeld = tool.CodeHeld

// What is kept of one server's tools, those that it no longer lists included.
const maxPins, maxPinnedBytes = 2 * connection.MaxTools, 2 * connection.MaxListingBytes

// The largest schema that is parsed. Each empty object in one takes about a kilobyte,
// and the parser reads each level of nesting again.
const maxSchemaValues, maxSchemaDepth, maxSchemaBytes = 1500, 64, 64 << 10

// pin is a tool as callers are shown it, whatever its server says by now.
type pin struct {
	approved *connection.Tool
	pending  *connection.Tool // a different definition that awaits approval, or nil
	listed   bool
	// listingVersion is the tenant's version when the tool last came or went, and 0 for the server's first tools.
	listingVersion int64
	// seenBy is the owner whose connection decides pending and listed: a server may show each its own tools.
	seenBy string
	// heldSince is when pending was loaded. A connection's listing from before then cannot vouch for the tool.
	heldSince time.Time

	registryName string
	input        func() *jsonschema.Schema
}

func (p *pin) size() int {
	if p.pending != nil {
		return p.approved.Size + p.pending.Size
	}
	return p.approved.Size
}

func (p *pin) seenByAnother(userID string) bool {
	user, personal := strings.CutPrefix(p.seenBy, KindUser+":")
	return personal && user != userID
}

func digestOf(definition *connection.Tool) string {
	if definition == nil {
		return ""
	}
	return definition.Digest
}

func (p *pin) same(other *pin) bool {
	return other != nil && p.listed == other.listed && p.seenBy == other.seenBy &&
		p.approved.Digest == other.approved.Digest && digestOf(p.pending) == digestOf(other.pending)
}

// readPins parses one row at a time, so that a server's tools are never in memory twice.
func readPins(ctx context.Context, q db.Querier, serverID string) (map[string]*pin, error) {
	rows, err := q.QueryContext(ctx, `SELECT listed, listing_version, seen_by, pinned, pending FROM mcp_tools WHERE server_id = $1`, serverID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	pins := map[string]*pin{}
	for rows.Next() {
		var read pin
		var approved, pending sql.RawBytes
		if err := rows.Scan(&read.listed, &read.listingVersion, &read.seenBy, &approved, &pending); err != nil {
			return nil, err
		}
		if read.approved, err = connection.ParseTool(jsontext.Value(approved)); err == nil && len(pending) > 0 {
			read.pending, err = connection.ParseTool(jsontext.Value(pending))
			read.heldSince = time.Now()
		}
		if err != nil {
			return nil, err
		}
		read.input = sync.OnceValue(func() *jsonschema.Schema { return parseSchema(read.approved.InputSchema) })
		pins[read.approved.Name] = &read
	}
	return pins, rows.Err()
}

// parseSchema leaves the checking of arguments to the server, if its schema is too large or in a dialect that cannot be read.
func parseSchema(written jsontext.Value) *jsonschema.Schema {
	schema, shape := new(jsonschema.Schema), text.ShapeOf(written)
	if len(written) > maxSchemaBytes || shape.Values > maxSchemaValues || shape.Depth > maxSchemaDepth || schema.UnmarshalJSON(written) != nil {
		return &jsonschema.Schema{Type: "object"}
	}
	return schema
}

func storePin(ctx context.Context, tx *writeTx, serverID string, p *pin) error {
	var pending jsontext.Value
	if p.pending != nil {
		pending = p.pending.Definition()
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO mcp_tools (server_id, name, listed, seen_by, pinned, pending, listing_version) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (server_id, name) DO UPDATE SET listed = $3, seen_by = $4, pinned = $5, pending = $6, listing_version = $7`,
		serverID, p.approved.Name, p.listed, p.seenBy, string(p.approved.Definition()), string(pending), p.listingVersion)
	return err
}

// revised returns the pins that differ once an owner's connection has given this listing.
func (e *entry) revised(by string, listing connection.Listing) (changed []*pin) {
	for name, offered := range listing {
		before, after := e.pins[name], pin{approved: offered, listed: true, seenBy: by}
		switch {
		case before == nil:
		case offered.Digest != before.approved.Digest && (before.pending != nil || e.granted(name)):
			after.approved, after.pending = before.approved, offered
			if offered.Digest == digestOf(before.pending) && by != "" && e.connects(before.seenBy) {
				after.seenBy = before.seenBy
			}
		case offered.Digest != before.approved.Digest:
			// Nobody relies on it yet.
		case before.pending != nil && before.seenBy != by && e.connects(before.seenBy):
			after.pending, after.seenBy = before.pending, before.seenBy
		case before.listed && by != "" && e.connects(before.seenBy):
			after.seenBy = before.seenBy
		}
		if !after.same(before) {
			changed = append(changed, &after)
		}
	}
	for name, before := range e.pins {
		if before.listed && listing[name] == nil && (before.seenBy == by || !e.connects(before.seenBy)) {
			changed = append(changed, &pin{approved: before.approved, pending: before.pending, seenBy: by})
		}
	}
	return changed
}

// connects reports whether the owner that a pin was seen by can still have a connection.
func (e *entry) connects(seenBy string) bool {
	kind, subject, _ := strings.Cut(seenBy, ":")
	switch kind {
	case KindUser:
		return e.ownerFor(subject, "").user != ""
	case KindChannel:
		return e.ownerFor("", subject).channel != ""
	}
	return !e.RequireUserCredentials
}

// record brings the stored tools up to date with what a connection has listed.
func (s *Service) record(ctx context.Context, key connection.Key, listing connection.Listing) error {
	by := ownerOf(key).String()
	current, err := s.catalog(ctx, key.Tenant)
	if err != nil {
		return err
	}
	if e := current.byID[key.Server]; e == nil || !e.wants(key) || len(e.revised(by, listing)) == 0 {
		return nil
	}
	_, err = s.write(ctx, key.Tenant, func(tx *writeTx) error {
		e, err := s.loadLocked(ctx, tx, key.Tenant, key.Server)
		if err != nil || !e.wants(key) {
			return err
		}
		var held []string
		first, bytesBefore := len(e.pins) == 0, e.pinnedBytes()
		for _, after := range e.revised(by, listing) {
			name := after.approved.Name
			before := e.pins[name]
			if after.pending != nil && before.pending == nil {
				held = append(held, name)
			}
			if before != nil && before.listed == after.listed {
				after.listingVersion = before.listingVersion
			} else if !first {
				after.listingVersion = tx.version
			}
			e.pins[name] = after
			if err := storePin(ctx, tx, e.ID, after); err != nil {
				return err
			}
		}
		if err := e.trimPins(ctx, tx); err != nil {
			return err
		}
		if e.pinnedBytes() > bytesBefore {
			if err := checkWorkspacePins(ctx, tx, e.TenantID); err != nil {
				return err
			}
		}
		if err := touch(ctx, tx.Tx, e.ID); err != nil || len(held) == 0 {
			return err
		}
		slices.Sort(held)
		return audit.Record(ctx, tx.Tx, access.Principal{TenantID: e.TenantID, KeyPrefix: "runtime"}, "mcp_server.hold", e.Name+" "+strings.Join(held, ","))
	})
	return err
}

// loadLocked reads a server in a transaction that has locked its tenant.
func (s *Service) loadLocked(ctx context.Context, tx *writeTx, tenantID, serverID string) (*entry, error) {
	stored, err := s.findRow(ctx, tx, tenantID, serverID)
	if err != nil {
		return nil, err
	}
	tokens, err := oauthclient.ReadHolders(ctx, tx, tenantID)
	if err != nil {
		return nil, err
	}
	return s.load(ctx, tx, stored, tokens)
}

func (e *entry) pinnedBytes() (size int) {
	for _, kept := range e.pins {
		size += kept.size()
	}
	return size
}

// trimPins bounds what a server that invents names can make us keep. A granted
// tool is never forgotten, or it could come back changed; nor is a denied one, or
// it could come back under another name.
func (e *entry) trimPins(ctx context.Context, tx *writeTx) error {
	fits := func() bool { return len(e.pins) <= maxPins && e.pinnedBytes() <= maxPinnedBytes }
	if fits() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(e.pins)) {
		if !e.pins[name].listed && !e.granted(name) && !e.denied(name) {
			delete(e.pins, name)
			if _, err := tx.ExecContext(ctx, `DELETE FROM mcp_tools WHERE server_id = $1 AND name = $2`, e.ID, name); err != nil {
				return err
			}
		}
	}
	if !fits() {
		return fault.New(fault.KindConflict, connection.CodeError, "%s has offered more tools over time than can be kept (%d, or %d MiB); remove it and add it again",
			e.Name, maxPins, maxPinnedBytes>>20)
	}
	return nil
}

// Approval names changes that an admin has seen.
type Approval struct {
	Tools []Seen `json:"tools" minItems:"1" maxItems:"1000"`
}

// Seen is one change.
type Seen struct {
	Name   string `json:"name"`
	Digest string `json:"digest" doc:"As listed with the difference, so that nothing unseen is approved."`
}

// Approved names the tools that are usable again.
type Approved struct {
	Approved []string `json:"approved"`
}

// Approve accepts the changes of held tools: all of them, or none.
func (s *Service) Approve(ctx context.Context, p access.Principal, ref string, approval Approval) (result Approved, err error) {
	err = s.administer(ctx, p, ref, "approve", func(tx *writeTx, server *row) (string, error) {
		e, err := s.loadLocked(ctx, tx, p.TenantID, server.ID)
		if err != nil {
			return "", err
		}
		for _, seen := range approval.Tools {
			held := e.tool(seen.Name)
			switch {
			case held == nil:
				return "", e.errNoTool(seen.Name)
			case held.pending == nil:
				return "", fault.Conflict("%s has no change to approve", held.approved.Name)
			case held.pending.Digest != seen.Digest:
				return "", fault.Conflict("%s is not as it was when you saw it; look at the difference again", held.approved.Name)
			}
			if err := storePin(ctx, tx, e.ID, &pin{approved: held.pending, listed: held.listed, listingVersion: held.listingVersion, seenBy: held.seenBy}); err != nil {
				return "", err
			}
			result.Approved = append(result.Approved, held.approved.Name)
		}
		return strings.Join(result.Approved, ","), nil
	})
	return result, err
}
