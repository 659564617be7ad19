package memory

import (
	"context"
	"slices"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

const (
	// emptyCopyBytes keeps copies of empty agents from counting as free.
	emptyCopyBytes = 1024
	maxJournal     = 2 * MaxImportDocuments
)

// A library is the in-memory copy of one agent's texts.
type library struct {
	// id is new each time that the texts are loaded afresh.
	id string

	mu      sync.RWMutex
	version db.Version
	shelves map[string]shelf // by user; "" is shared
	size    int64

	// journal names every document that changed after the version journalStart,
	// so that a catalog can catch up without comparing them all.
	journal      []journalEntry
	journalStart int64
}

type journalEntry struct {
	Name

	version int64
}

// An edit is the present state of a document.
type edit struct {
	Name

	content string
	deleted bool
}

func (s *Service) refreshLibrary(ctx context.Context, id agentID, held cache.State[*library]) (cache.State[*library], error) {
	lib := held.Copy
	var version db.Version
	var edits []edit
	err := s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		if err := checkAgent(ctx, q, id); err != nil {
			return err
		}
		var continues bool
		if version, continues, err = db.MemoryCounter.Read(ctx, q, id.agent, held.Version); err != nil {
			return err
		}
		if lib == nil || !continues {
			lib = &library{id: db.NewID(), shelves: map[string]shelf{}, size: emptyCopyBytes}
		}
		edits, err = lib.readEdits(ctx, q, id)
		return err
	})
	if err != nil {
		return held, err
	}
	lib.apply(version, edits)
	return cache.State[*library]{Copy: lib, Version: version, Size: lib.size}, nil
}

// readEdits returns what has changed since the library's version, deletions first:
// a document that is stored now outranks any tombstone of its path.
func (l *library) readEdits(ctx context.Context, q db.Querier, id agentID) ([]edit, error) {
	version, size := l.version.Number, l.size
	var edits []edit
	if version > 0 {
		var deleted []Name
		err := q.SelectContext(ctx, &deleted, `SELECT user_id, path FROM memory_tombstones WHERE agent_id = $1 AND version > $2`, id.agent, version)
		if err != nil {
			return nil, err
		}
		for _, name := range deleted {
			edits = append(edits, edit{Name: name, deleted: true})
		}
	}
	rows, err := q.QueryContext(ctx, `
		SELECT user_id, path, content FROM memory_documents WHERE agent_id = $1 AND version > $2`, id.agent, version)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var e edit
	for rows.Next() {
		if err := rows.Scan(&e.UserID, &e.Path, &e.content); err != nil {
			return nil, err
		}
		grown := size + weight(e.Path, int64(len(e.content)))
		if err := cache.CheckRoom(size, grown); err != nil {
			return nil, err
		}
		edits, size = append(edits, e), grown
	}
	return edits, rows.Err()
}

// apply makes all the edits at once, so that no reader sees half an import.
func (l *library) apply(version db.Version, edits []edit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	journalled := l.version.Number > 0 && len(edits) <= maxJournal
	if len(l.journal)+len(edits) > maxJournal {
		l.journal, l.journalStart = nil, l.version.Number
	}
	for _, e := range edits {
		if e.Path == "" {
			for path, content := range l.shelves[e.UserID].documents() {
				l.size -= weight(path, int64(len(content)))
			}
			delete(l.shelves, e.UserID)
			journalled = false
			continue
		}
		l.set(e)
		if journalled {
			l.journal = append(l.journal, journalEntry{e.Name, version.Number})
		}
	}
	if l.version = version; !journalled {
		l.journal, l.journalStart = nil, version.Number
	}
}

func (l *library) set(e edit) {
	if l.shelves[e.UserID] == nil {
		l.shelves[e.UserID] = shelf{}
	}
	owned := l.shelves[e.UserID]
	if old, ok := owned.get(e.Path); ok {
		l.size -= weight(e.Path, int64(len(old)))
	}
	if e.deleted {
		owned.remove(e.Path)
		return
	}
	owned.put(e.Path, e.content)
	l.size += weight(e.Path, int64(len(e.content)))
}

// get returns the user's copy of a path, or else the shared one.
func (l *library) get(userID, path string) (content string, scope Scope, ok bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if userID != "" {
		if content, ok = l.shelves[userID].get(path); ok {
			return content, Personal, true
		}
	}
	content, ok = l.shelves[""].get(path)
	return content, Shared, ok
}

// list returns what the user sees in a folder, in order. The scope is Personal
// if nobody else sees the folder at all.
func (l *library) list(userID, folder string) ([]string, Scope) {
	var paths []string
	scope := Shared
	l.mu.RLock()
	for path := range l.shelves[""][folder] {
		paths = append(paths, path)
	}
	if len(paths) == 0 && folder != "" {
		scope = Personal
	}
	if userID != "" {
		for path := range l.shelves[userID][folder] {
			paths = append(paths, path)
		}
	}
	l.mu.RUnlock()
	slices.Sort(paths)
	return slices.Compact(paths), scope
}

// since returns the library's version, and the state of each document that may
// have changed since the library with the given id was at an earlier one. If it
// cannot tell which, it returns every document and sets complete.
func (l *library) since(id string, earlier int64) (version db.Version, edits []edit, complete bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if id != l.id || earlier < l.journalStart {
		for userID, owned := range l.shelves {
			for path, content := range owned.documents() {
				edits = append(edits, edit{Name: Name{Path: path, UserID: userID}, content: content})
			}
		}
		return l.version, edits, true
	}
	for _, entry := range slices.Backward(l.journal) {
		if entry.version <= earlier {
			break
		}
		content, ok := l.shelves[entry.UserID].get(entry.Path)
		edits = append(edits, edit{Name: entry.Name, content: content, deleted: !ok})
	}
	return l.version, edits, false
}
