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
	// A match in the instructions counts for this much of one in the name and
	// description. So no such match can score more, which spares most searches
	// the larger index.
	instructionsShare = 0.4

	// A search reads two indexes for a handful of results. Reordering 20
	// candidates finds the best five as well as 50 does, in half the time.
	minPool = 20

	// skillOverhead is what a skill takes in memory beyond its texts and indexes.
	skillOverhead = 160
)

// A catalog is the in-memory copy of what a tenant's skills are found by.
type catalog struct {
	mu           sync.RWMutex
	skills       map[string]Match // by name, without a score
	summaries    search.Index     // names and descriptions
	instructions search.Index
	textBytes    int
}

type indexedSkill struct {
	Name        string `db:"name"`
	Description string `db:"description"`
	Document    string `db:"content"`
}

// refreshCatalog reads only the skills that changed. Deletions need no
// tombstones: there were some exactly if the copy would hold more than is stored.
func (s *Service) refreshCatalog(ctx context.Context, tenantID string, held cache.State[*catalog]) (cache.State[*catalog], error) {
	c, since := held.Copy, held.Version.Number
	var version db.Version
	var changed []indexedSkill
	var deleted []string
	err := s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		var continues bool
		if version, continues, err = db.SkillsCounter.Read(ctx, q, tenantID, held.Version); err != nil {
			return err
		}
		if c == nil || !continues {
			c, since = &catalog{skills: map[string]Match{}}, 0
		}
		var stored int
		if err := q.GetContext(ctx, &stored, `SELECT COUNT(*) FROM skills WHERE tenant_id = $1`, tenantID); err != nil {
			return err
		}
		// "version > 0" admits the index, and must come second for SQLite to seek by
		// the first. A subquery, unlike a join, is a look-up whatever the statistics say.
		err = q.SelectContext(ctx, &changed, `
			SELECT name, description, (SELECT content FROM skill_files WHERE tenant_id = s.tenant_id AND skill = s.name AND path = $3) AS content
			FROM skills s WHERE tenant_id = $1 AND version > $2 AND version > 0`, tenantID, since, MainFile)
		if err != nil || c.countWith(changed) == stored {
			return err
		}
		var names []string
		err = q.SelectContext(ctx, &names, `SELECT name FROM skills WHERE tenant_id = $1 ORDER BY name`, tenantID)
		for name := range c.skills {
			if _, found := slices.BinarySearch(names, name); !found {
				deleted = append(deleted, name)
			}
		}
		return err
	})
	if err != nil {
		return held, err
	}
	if err := c.apply(changed, deleted); err != nil {
		return held, err
	}
	size := c.summaries.Size() + c.instructions.Size() + c.textBytes + (len(c.skills)+1)*skillOverhead
	return cache.State[*catalog]{Copy: c, Version: version, Size: int64(size)}, nil
}

// countWith needs no lock, since only the refresh that calls it writes.
func (c *catalog) countWith(changed []indexedSkill) int {
	count := len(c.skills)
	for _, skill := range changed {
		if _, known := c.skills[skill.Name]; !known {
			count++
		}
	}
	return count
}

// apply makes all the changes at once, so that no reader sees half an upload.
func (c *catalog) apply(changed []indexedSkill, deleted []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range deleted {
		c.textBytes -= len(c.skills[name].Description)
		delete(c.skills, name)
		c.summaries.Delete(name)
		c.instructions.Delete(name)
	}
	var indexed int64
	for _, skill := range changed {
		c.textBytes += len(skill.Description) - len(c.skills[skill.Name].Description)
		c.skills[skill.Name] = Match{Name: skill.Name, Description: skill.Description, URI: uriOf(skill.Name, MainFile)}
		c.summaries.Put(skill.Name, search.Passage{Fields: []search.Field{{Text: skill.Name, Weight: nameWeight}, {Text: skill.Description}}})
		_, body, _ := split(skill.Document) // checked when it was uploaded
		c.instructions.Put(skill.Name, search.Passage{Fields: []search.Field{{Text: body}}})
		if err := cache.CheckRoom(indexed, indexed+int64(len(body))); err != nil {
			return err
		}
		indexed += int64(len(body))
	}
	return nil
}

// search gives each skill the better of its two scores. One whose name is the
// whole query scores 1.
func (c *catalog) search(query string, limit int) []Match {
	c.mu.RLock()
	defer c.mu.RUnlock()
	matches := make([]Match, 0, limit+1)
	add := func(name string, score float64) {
		if at := slices.IndexFunc(matches, func(m Match) bool { return m.Name == name }); at >= 0 {
			matches[at].Score = max(matches[at].Score, score)
		} else if match, ok := c.skills[name]; ok {
			match.Score = score
			matches = append(matches, match)
		}
	}
	add(query, 1)
	question := search.Query{Text: query, Limit: limit, Pool: max(minPool, 2*limit)}
	for _, hit := range search.Search(question, &c.summaries) {
		add(hit.Key, hit.Score)
	}
	if len(matches) < limit || matches[limit-1].Score < instructionsShare {
		for _, hit := range search.Search(question, &c.instructions) {
			add(hit.Key, math.Ceil(hit.Score*instructionsShare*1e4)/1e4)
		}
		slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	}
	return matches[:min(limit, len(matches))]
}
