package memory

import (
	"context"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

// A searchIndex holds one agent's search indexes. It is built from the textCache, never from the database.
type searchIndex struct {
	textCacheID string // id of the textCache last indexed; only refreshIndex uses it, so it needs no lock

	mu     sync.RWMutex
	byUser map[string]*search.Index // the key "" is the shared memory
	// texts holds the documents that search hits point into. The strings share memory with the
	// textCache, but count toward this size too, because they stay alive if the textCache is evicted.
	texts     map[Name]string
	textBytes int64
}

func (s *Service) refreshIndex(ctx context.Context, ref agentRef, old cache.State[*searchIndex]) (cache.State[*searchIndex], error) {
	texts, err := s.texts.Latest(ctx, ref)
	if err != nil {
		return old, err
	}
	idx := old.Value
	if idx == nil {
		idx = &searchIndex{byUser: map[string]*search.Index{}, texts: map[Name]string{}}
	}
	version, edits, complete := texts.editsSince(idx.textCacheID, old.Version.Number)
	size, err := idx.apply(edits, complete)
	if err != nil {
		return old, err
	}
	idx.textCacheID = texts.id
	return cache.State[*searchIndex]{Value: idx, Version: version, Size: size}, nil
}

// apply makes all the edits under one lock, and returns the new size in bytes. If complete is set,
// edits lists every document, so any other document is removed.
func (idx *searchIndex) apply(edits []edit, complete bool) (size int64, err error) {
	idx.mu.Lock()
	defer idx.mu.Unlock()
	if complete && len(idx.texts) > 0 {
		kept := make(map[Name]bool, len(edits))
		for _, e := range edits {
			kept[e.Name] = true
		}
		for name := range idx.texts {
			if !kept[name] {
				idx.remove(name)
			}
		}
	}
	for _, e := range edits {
		if e.deleted {
			idx.remove(e.Name)
			continue
		}
		before := idx.textBytes
		idx.put(e.Name, e.content)
		if err := cache.CheckMemoryLimit(before, idx.textBytes); err != nil {
			return 0, err
		}
	}
	size = baseCacheBytes + idx.textBytes
	for _, index := range idx.byUser {
		size += int64(index.Size())
	}
	return size, nil
}

func (idx *searchIndex) put(name Name, content string) {
	if old, ok := idx.texts[name]; !ok || old != content {
		idx.remove(name)
		if idx.byUser[name.UserID] == nil {
			idx.byUser[name.UserID] = new(search.Index)
		}
		idx.byUser[name.UserID].Put(name.Path, search.Markdown(name.Path, content)...)
		idx.textBytes += chargedBytes(name.Path, int64(len(content)))
	}
	idx.texts[name] = content // even if equal, to share memory with a reloaded textCache
}

func (idx *searchIndex) remove(name Name) {
	content, ok := idx.texts[name]
	if !ok {
		return
	}
	delete(idx.texts, name)
	idx.textBytes -= chargedBytes(name.Path, int64(len(content)))
	index := idx.byUser[name.UserID]
	if index.Delete(name.Path); index.Len() == 0 {
		delete(idx.byUser, name.UserID)
	}
}

// search ranks the shared passages together with the user's personal ones.
func (idx *searchIndex) search(userID string, query search.Query) []Passage {
	idx.mu.RLock()
	defer idx.mu.RUnlock()
	var personal *search.Index
	if userID != "" {
		personal = idx.byUser[userID]
	}
	hits := search.Search(query, idx.byUser[""], personal)
	passages := make([]Passage, len(hits))
	for i, hit := range hits {
		name, scope := Name{Path: hit.Key}, Shared
		if hit.Layer == 1 {
			name.UserID, scope = userID, Personal
		}
		passages[i] = Passage{
			Path: hit.Key, Scope: scope, Score: hit.Score,
			StartLine: int(hit.Span.StartLine), EndLine: int(hit.Span.EndLine),
			Snippet: idx.texts[name][hit.Span.Start:hit.Span.End],
		}
	}
	return passages
}
