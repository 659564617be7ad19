package memory

import (
	"context"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

// A catalog is the search indexes of one agent. It follows the agent's library
// and never reads the database.
type catalog struct {
	libraryID string // of the library that it last followed; only a refresh uses it

	mu      sync.RWMutex
	indexes map[string]*search.Index // by user; "" is shared
	// texts are those that the indexes' spans refer to. They share their bytes
	// with the library, but count here too, since they outlive its eviction.
	texts     map[Name]string
	textBytes int64
}

func (s *Service) refreshCatalog(ctx context.Context, id agentID, held cache.State[*catalog]) (cache.State[*catalog], error) {
	lib, err := s.libraries.Latest(ctx, id)
	if err != nil {
		return held, err
	}
	c := held.Copy
	if c == nil {
		c = &catalog{indexes: map[string]*search.Index{}, texts: map[Name]string{}}
	}
	version, edits, complete := lib.since(c.libraryID, held.Version.Number)
	size, err := c.apply(edits, complete)
	if err != nil {
		return held, err
	}
	c.libraryID = lib.id
	return cache.State[*catalog]{Copy: c, Version: version, Size: size}, nil
}

// apply makes all the edits at once and returns the catalog's size. If they are
// complete, whatever they leave out is deleted.
func (c *catalog) apply(edits []edit, complete bool) (size int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if complete && len(c.texts) > 0 {
		kept := make(map[Name]bool, len(edits))
		for _, e := range edits {
			kept[e.Name] = true
		}
		for name := range c.texts {
			if !kept[name] {
				c.remove(name)
			}
		}
	}
	for _, e := range edits {
		if e.deleted {
			c.remove(e.Name)
			continue
		}
		before := c.textBytes
		c.put(e.Name, e.content)
		if err := cache.CheckRoom(before, c.textBytes); err != nil {
			return 0, err
		}
	}
	size = emptyCopyBytes + c.textBytes
	for _, index := range c.indexes {
		size += int64(index.Size())
	}
	return size, nil
}

func (c *catalog) put(name Name, content string) {
	if old, ok := c.texts[name]; !ok || old != content {
		c.remove(name)
		if c.indexes[name.UserID] == nil {
			c.indexes[name.UserID] = new(search.Index)
		}
		c.indexes[name.UserID].Put(name.Path, search.Markdown(name.Path, content)...)
		c.textBytes += weight(name.Path, int64(len(content)))
	}
	c.texts[name] = content // even if equal: a reloaded library has new bytes to share
}

func (c *catalog) remove(name Name) {
	content, ok := c.texts[name]
	if !ok {
		return
	}
	delete(c.texts, name)
	c.textBytes -= weight(name.Path, int64(len(content)))
	index := c.indexes[name.UserID]
	if index.Delete(name.Path); index.Len() == 0 {
		delete(c.indexes, name.UserID)
	}
}

// search ranks the shared passages together with the user's own.
func (c *catalog) search(userID string, query search.Query) []Passage {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var own *search.Index
	if userID != "" {
		own = c.indexes[userID]
	}
	hits := search.Search(query, c.indexes[""], own)
	passages := make([]Passage, len(hits))
	for i, hit := range hits {
		name, scope := Name{Path: hit.Key}, Shared
		if hit.Layer == 1 {
			name.UserID, scope = userID, Personal
		}
		passages[i] = Passage{
			Path: hit.Key, Scope: scope, Score: hit.Score,
			StartLine: int(hit.Span.StartLine), EndLine: int(hit.Span.EndLine),
			Snippet: c.texts[name][hit.Span.Start:hit.Span.End],
		}
	}
	return passages
}
