package memory

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

const (
	// baseCacheBytes is the size of an empty cache entry, so that empty agents use budget too.
	baseCacheBytes    = 1024
	maxJournalEntries = 2 * MaxImportDocuments
)

// A textCache holds the text of all of one agent's documents.
type textCache struct {
	// id is random. It lets a searchIndex notice that the cache was rebuilt from scratch.
	id string

	mu      sync.RWMutex
	version db.Version
	byUser  map[string]folderMap // the key "" is the shared memory
	size    int64

	// journal lists the documents that changed after version journalStart, so that a searchIndex
	// can catch up without comparing every document.
	journal      []journalEntry
	journalStart int64
}

type journalEntry struct {
	Name

	version int64
}

// An edit is a document's current text, or its deletion. An empty Path deletes all of the user's documents.
type edit struct {
	Name

	content string
	deleted bool
}

func (s *Service) refreshTexts(ctx context.Context, ref agentRef, old cache.State[*textCache]) (cache.State[*textCache], error) {
	c := old.Value
	var version db.Version
	var edits []edit
	err := s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		if err := checkAgent(ctx, q, ref); err != nil {
			return err
		}
		var descends bool
		if version, descends, err = db.MemoryCounter.Read(ctx, q, ref.agent, old.Version); err != nil {
			return err
		}
		if c == nil || !descends {
			c = &textCache{id: db.NewID(), byUser: map[string]folderMap{}, size: baseCacheBytes}
		}
		edits, err = c.readEdits(ctx, q, ref)
		return err
	})
	if err != nil {
		return old, err
	}
	c.apply(version, edits)
	return cache.State[*textCache]{Value: c, Version: version, Size: c.size}, nil
}

// readEdits returns the changes since the cache's version. Deletions come first, so that a document
// that was deleted and then stored again ends up present.
func (c *textCache) readEdits(ctx context.Context, q db.Querier, ref agentRef) ([]edit, error) {
	version, size := c.version.Number, c.size
	var edits []edit
	if version > 0 {
		var deleted []Name
		err := q.SelectContext(ctx, &deleted, `SELECT user_id, path FROM memory_tombstones WHERE agent_id = $1 AND version > $2`, ref.agent, version)
		if err != nil {
			return nil, err
		}
		for _, name := range deleted {
			edits = append(edits, edit{Name: name, deleted: true})
		}
	}
	rows, err := q.QueryContext(ctx, `
		SELECT user_id, path, content FROM memory_documents WHERE agent_id = $1 AND version > $2`, ref.agent, version)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var e edit
	for rows.Next() {
		if err := rows.Scan(&e.UserID, &e.Path, &e.content); err != nil {
			return nil, err
		}
		newSize := size + chargedBytes(e.Path, int64(len(e.content)))
		if err := cache.CheckMemoryLimit(size, newSize); err != nil {
			return nil, err
		}
		edits, size = append(edits, e), newSize
	}
	return edits, rows.Err()
}

// apply makes all the edits under one lock, so that no reader sees half of an import.
func (c *textCache) apply(version db.Version, edits []edit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keepJournal := c.version.Number > 0 && len(edits) <= maxJournalEntries
	if len(c.journal)+len(edits) > maxJournalEntries {
		c.journal, c.journalStart = nil, c.version.Number
	}
	for _, e := range edits {
		if e.Path == "" {
			for path, content := range c.byUser[e.UserID].documents() {
				c.size -= chargedBytes(path, int64(len(content)))
			}
			delete(c.byUser, e.UserID)
			keepJournal = false
			continue
		}
		c.set(e)
		if keepJournal {
			c.journal = append(c.journal, journalEntry{e.Name, version.Number})
		}
	}
	if c.version = version; !keepJournal {
		c.journal, c.journalStart = nil, version.Number
	}
}

func (c *textCache) set(e edit) {
	if c.byUser[e.UserID] == nil {
		c.byUser[e.UserID] = folderMap{}
	}
	folders := c.byUser[e.UserID]
	if old, ok := folders.get(e.Path); ok {
		c.size -= chargedBytes(e.Path, int64(len(old)))
	}
	if e.deleted {
		folders.remove(e.Path)
		return
	}
	folders.put(e.Path, e.content)
	c.size += chargedBytes(e.Path, int64(len(e.content)))
}

// get returns the user's personal document at path, or else the shared one.
func (c *textCache) get(userID, path string) (content string, scope Scope, ok bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if userID != "" {
		if content, ok = c.byUser[userID].get(path); ok {
			return content, Personal, true
		}
	}
	content, ok = c.byUser[""].get(path)
	return content, Shared, ok
}

// list returns the sorted paths that the user sees in a folder. The scope is Personal if the folder
// exists only in the user's personal memory.
func (c *textCache) list(userID, folder string) ([]string, Scope) {
	scope := Shared
	c.mu.RLock()
	paths := slices.Collect(maps.Keys(c.byUser[""][folder]))
	if len(paths) == 0 && folder != "" {
		scope = Personal
	}
	if userID != "" {
		paths = slices.AppendSeq(paths, maps.Keys(c.byUser[userID][folder]))
	}
	c.mu.RUnlock()
	slices.Sort(paths)
	return slices.Compact(paths), scope
}

// editsSince returns the current version, and an edit for each document that may have changed after
// version since. If cacheID is another cache's id, or the journal does not reach back that far, it
// returns every document and sets complete.
func (c *textCache) editsSince(cacheID string, since int64) (version db.Version, edits []edit, complete bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if cacheID != c.id || since < c.journalStart {
		for userID, folders := range c.byUser {
			for path, content := range folders.documents() {
				edits = append(edits, edit{Name: Name{Path: path, UserID: userID}, content: content})
			}
		}
		return c.version, edits, true
	}
	for _, entry := range slices.Backward(c.journal) {
		if entry.version <= since {
			break
		}
		content, ok := c.byUser[entry.UserID].get(entry.Path)
		edits = append(edits, edit{Name: entry.Name, content: content, deleted: !ok})
	}
	return c.version, edits, false
}
