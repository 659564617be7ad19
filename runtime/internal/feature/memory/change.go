package memory

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const keysPerStatement = 250

// A change is checked writes to one agent's memory. A deletion without a source
// applies whatever the label.
type change struct {
	puts      []Document
	deletions []Deletion
	// prepare sees what is stored under the agent's lock, and may refuse
	// or amend the change. latest is the version of the agent's memory.
	prepare func(tx *db.Tx, stored map[Name]Info, latest int64) error

	// What apply makes of them.
	Counts

	written    []*Document
	removed    []Name            // replaced or deleted
	tombstones []Name            // deleted
	relabelled map[string][]Name // by new source
	growth     int64
}

// apply reports whether anything changed. It holds the agent's row to the end
// of the transaction, so versions commit in order.
func (c *change) apply(ctx context.Context, tx *db.Tx, id agentID, quota int64) (changed bool, err error) {
	latest, err := lockAgent(ctx, tx, id)
	if err != nil {
		return false, err
	}
	stored, err := c.readStored(ctx, tx, id)
	if err != nil {
		return false, err
	}
	if err := c.prepare(tx, stored, latest); err != nil {
		return false, err
	}
	version := latest + 1
	c.plan(stored, version)

	// Labels are not in the in-memory copies, so they need no new version.
	for source, names := range c.relabelled {
		err := inGroups(id, names, []any{source}, func(where string, args []any) error {
			_, err := tx.ExecContext(ctx, `UPDATE memory_documents SET source = $1 WHERE `+where, args...)
			return err
		})
		if err != nil {
			return false, err
		}
	}
	if len(c.written)+len(c.tombstones) == 0 {
		return len(c.relabelled) > 0, nil
	}
	if err := charge(ctx, tx, id.tenant, c.growth, quota); err != nil {
		return false, err
	}
	if err := c.replaceRows(ctx, tx, id, version); err != nil {
		return false, err
	}
	return true, advance(ctx, tx, id.agent, version, c.tombstones)
}

// lockAgent keeps other writers of an agent's memory waiting until tx ends, and returns its version.
func lockAgent(ctx context.Context, tx *db.Tx, id agentID) (version int64, err error) {
	err = tx.GetContext(ctx, &version, `
		UPDATE agents SET memory_version = memory_version WHERE tenant_id = $1 AND id = $2 AND archived_at = 0
		RETURNING memory_version`, id.tenant, id.agent)
	return version, db.OrNotFound(err, noAgent)
}

func (c *change) readStored(ctx context.Context, tx *db.Tx, id agentID) (map[Name]Info, error) {
	names := make([]Name, 0, len(c.puts)+len(c.deletions))
	for _, document := range c.puts {
		names = append(names, document.Name)
	}
	for _, deletion := range c.deletions {
		names = append(names, deletion.Name)
	}
	stored := map[Name]Info{}
	return stored, inGroups(id, names, nil, func(where string, args []any) error {
		var rows []Info
		err := tx.SelectContext(ctx, &rows, `SELECT `+infoColumns+` FROM memory_documents WHERE `+where, args...)
		for _, row := range rows {
			stored[row.Name] = row
		}
		return err
	})
}

func (c *change) plan(stored map[Name]Info, version int64) {
	now := db.Now()
	c.relabelled = map[string][]Name{}
	remove := func(old Info) {
		c.removed = append(c.removed, old.Name)
		c.growth -= weight(old.Path, old.Size)
	}
	for i := range c.puts {
		document := &c.puts[i]
		old, exists := stored[document.Name]
		switch {
		case old.Hash == document.Hash:
			c.Unchanged++
			document.UpdatedAt, document.Version = old.UpdatedAt, old.Version
			if old.Source != document.Source {
				c.relabelled[document.Source] = append(c.relabelled[document.Source], document.Name)
			}
			continue
		case exists:
			c.Updated++
			remove(old)
		default:
			c.Created++
		}
		document.UpdatedAt, document.Version = now, version
		c.written = append(c.written, document)
		c.growth += weight(document.Path, document.Size)
	}
	for _, deletion := range c.deletions {
		if old, exists := stored[deletion.Name]; exists && (deletion.Source == "" || deletion.Source == old.Source) {
			c.Deleted++
			remove(old)
			c.tombstones = append(c.tombstones, old.Name)
		}
	}
}

// replaceRows deletes and then inserts, because the bulk path of PostgreSQL cannot update.
func (c *change) replaceRows(ctx context.Context, tx *db.Tx, id agentID, version int64) error {
	err := inGroups(id, c.removed, nil, func(where string, args []any) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM memory_documents WHERE `+where, args...)
		return err
	})
	if err != nil || len(c.written) == 0 {
		return err
	}
	return tx.InsertMany(ctx, "memory_documents", "key, agent_id, "+infoColumns+", content", len(c.written), func(i int) []any {
		d := c.written[i]
		return []any{d.key(id.agent), id.agent, d.Path, d.UserID, version, d.Size, d.Hash, d.Source, d.UpdatedAt, d.Content}
	})
}

// inGroups covers names with a few conditions, whose parameters follow the leading ones.
func inGroups(id agentID, names []Name, leading []any, run func(where string, args []any) error) error {
	for group := range slices.Chunk(names, keysPerStatement) {
		args, parameters := slices.Clone(leading), make([]string, len(group))
		for i, name := range group {
			args = append(args, name.key(id.agent))
			parameters[i] = "$" + strconv.Itoa(len(args))
		}
		if err := run("key IN ("+strings.Join(parameters, ", ")+")", args); err != nil {
			return err
		}
	}
	return nil
}

// charge adds to a tenant's usage. A tenant over its quota may still shrink.
func charge(ctx context.Context, tx *db.Tx, tenantID string, growth, quota int64) error {
	var used int64
	err := tx.GetContext(ctx, &used, `
		INSERT INTO memory_usage (tenant_id, bytes) VALUES ($1, $2)
		ON CONFLICT (tenant_id) DO UPDATE SET bytes = memory_usage.bytes + excluded.bytes RETURNING bytes`,
		tenantID, growth)
	if err == nil && growth > 0 && used > quota {
		return fault.New(fault.KindTooLarge, "quota_exceeded",
			"this would take the workspace's memory to %d bytes, and its quota is %d; delete documents, or ask the operator to raise it", used, quota)
	}
	return err
}

// advance gives the agent its next version, with the tombstones of that version.
func advance(ctx context.Context, tx *db.Tx, agent string, version int64, tombstones []Name) error {
	if len(tombstones) > 0 {
		err := tx.InsertMany(ctx, "memory_tombstones", "agent_id, version, user_id, path", len(tombstones), func(i int) []any {
			return []any{agent, version, tombstones[i].UserID, tombstones[i].Path}
		})
		if err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM memory_tombstones WHERE agent_id = $1 AND version <= $2`, agent, version-db.KeptVersions); err != nil {
		return err
	}
	return db.MemoryCounter.Advance(ctx, tx, agent)
}
