package skill

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

const (
	nameWeight = 3
	// instructionsWeight scales a match in the instructions, relative to one in the name and description. It is
	// also the most that such a match can score, so a search with enough better matches skips the instructions index.
	instructionsWeight = 0.4

	// minRerankPool is the fewest candidates to rerank from each index. Reranking 20 finds the best
	// five as well as reranking 50 does, in half the time.
	minRerankPool = 20

	// skillOverhead estimates the memory that a skill uses besides its text and index entries.
	skillOverhead = 160
)

// A searchIndex is the in-memory index of one tenant's skills.
type searchIndex struct {
	mu           sync.RWMutex
	skills       map[string]Match // by name, without a score
	summaries    search.Index     // names and descriptions
	instructions search.Index
	textBytes    int
}

type indexRow struct {
	Name        string `db:"name"`
	Description string `db:"description"`
	Document    string `db:"content"`
}

// refreshIndex reads only the skills that changed. It needs no tombstones: skills were deleted if,
// and only if, the updated index would hold more skills than the database does.
func (s *Service) refreshIndex(ctx context.Context, tenantID string, old cache.State[*searchIndex]) (cache.State[*searchIndex], error) {
	idx, since := old.Value, old.Version.Number
	var version db.Version
	var changed []indexRow
	var deleted []string
	err := s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		var descends bool
		if version, descends, err = db.SkillsCounter.Read(ctx, q, tenantID, old.Version); err != nil {
			return err
		}
		if idx == nil || !descends {
			idx, since = &searchIndex{skills: map[string]Match{}}, 0
		}
		var stored int
		if err := q.GetContext(ctx, &stored, `SELECT COUNT(*) FROM skills WHERE tenant_id = $1`, tenantID); err != nil {
			return err
		}
		// "version > 0" makes the partial index usable. It comes second so that SQLite seeks by "version >
		// $2". The subquery is always a key lookup, whereas a join's plan would depend on table statistics.
		err = q.SelectContext(ctx, &changed, `
			SELECT name, description, (SELECT content FROM skill_files WHERE tenant_id = s.tenant_id AND skill = s.name AND path = $3) AS content
			FROM skills s WHERE tenant_id = $1 AND version > $2 AND version > 0`, tenantID, since, MainFile)
		if err != nil || idx.countAfter(changed) == stored {
			return err
		}
		var names []string
		err = q.SelectContext(ctx, &names, `SELECT name FROM skills WHERE tenant_id = $1 ORDER BY name`, tenantID)
		for name := range idx.skills {
			if _, found := slices.BinarySearch(names, name); !found {
				deleted = append(deleted, name)
			}
		}
		return err
	})
	if err != nil {
		return old, err
	}
	if err := idx.apply(changed, deleted); err != nil {
		return old, err
	}
	size := idx.summaries.Size() + idx.instructions.Size() + idx.textBytes + (len(idx.skills)+1)*skillOverhead
	return cache.State[*searchIndex]{Value: idx, Version: version, Size: int64(size)}, nil
}

// countAfter returns the skill count after adding changed. It needs no lock: its caller is the only writer.
func (idx *searchIndex) countAfter(changed []indexRow) int {
	count := len(idx.skills)
	for _, skill := range changed {
		if _, known := idx.skills[skill.Name]; !known {
			count++
		}
	}
	return count
}

// apply makes all the changes under one lock, so that no reader sees half of an upload.
func (idx *searchIndex) apply(changed []indexRow, deleted []string) error {
	idx.mu.Lock()
	defer idx.mu.Unlock()
	for _, name := range deleted {
		idx.textBytes -= len(idx.skills[name].Description)
		delete(idx.skills, name)
		idx.summaries.Delete(name)
		idx.instructions.Delete(name)
	}
	var indexed int64
	for _, skill := range changed {
		idx.textBytes += len(skill.Description) - len(idx.skills[skill.Name].Description)
		idx.skills[skill.Name] = Match{Name: skill.Name, Description: skill.Description, URI: fileURI(skill.Name, MainFile)}
		idx.summaries.Put(skill.Name, search.Passage{Fields: []search.Field{{Text: skill.Name, Weight: nameWeight}, {Text: skill.Description}}})
		_, body, _ := splitFrontMatter(skill.Document) // validated on upload
		idx.instructions.Put(skill.Name, search.Passage{Fields: []search.Field{{Text: body}}})
		if err := cache.CheckMemoryLimit(indexed, indexed+int64(len(body))); err != nil {
			return err
		}
		indexed += int64(len(body))
	}
	return nil
}

// search scores each skill by the better of its summary and instructions matches. An exact name scores 1.
func (idx *searchIndex) search(query string, limit int) []Match {
	idx.mu.RLock()
	defer idx.mu.RUnlock()
	matches := make([]Match, 0, limit+1)
	add := func(name string, score float64) {
		if i := slices.IndexFunc(matches, func(m Match) bool { return m.Name == name }); i >= 0 {
			matches[i].Score = max(matches[i].Score, score)
		} else if match, ok := idx.skills[name]; ok {
			match.Score = score
			matches = append(matches, match)
		}
	}
	add(query, 1)
	req := search.Query{Text: query, Limit: limit, Pool: max(minRerankPool, 2*limit)}
	for _, hit := range search.Search(req, &idx.summaries) {
		add(hit.Key, hit.Score)
	}
	if len(matches) < limit || matches[limit-1].Score < instructionsWeight {
		for _, hit := range search.Search(req, &idx.instructions) {
			add(hit.Key, math.Ceil(hit.Score*instructionsWeight*1e4)/1e4)
		}
		slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	}
	return matches[:min(limit, len(matches))]
}
