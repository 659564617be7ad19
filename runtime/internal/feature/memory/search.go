package memory

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

const defaultMaxResults = 6

// Question is what to search for.
type Question struct {
	Query      string  `json:"query" jsonschema:"A question in ordinary words, a few keywords, or an exact identifier or error message."`
	MaxResults int     `json:"maxResults,omitzero" minimum:"1" maximum:"50" default:"6" jsonschema:"The most passages to return."`
	MinScore   float64 `json:"minScore,omitzero" minimum:"0" maximum:"1" jsonschema:"Leave out passages that score less. A good match scores 0.75 or more; under 0.3 is weak."`
}

// Passage is a part of a document that matched.
type Passage struct {
	Path      string  `json:"path"`
	StartLine int     `json:"start_line" jsonschema:"The passage's first line in its document, from 1."`
	EndLine   int     `json:"end_line"`
	Score     float64 `json:"score" jsonschema:"From 0 to 1: how much of the query the passage matches."`
	Snippet   string  `json:"snippet" jsonschema:"The whole passage."`
	Scope     Scope   `json:"scope" jsonschema:"shared, or personal to the user."`
}

// Found is the passages that answer a question, best first.
type Found struct {
	Results []Passage `json:"results"`
	Count   int       `json:"count"`
	Hint    string    `json:"hint,omitempty" jsonschema:"How to ask again, when nothing was found."`
}

// Search ranks the shared memory together with one user's: p's own, unless the
// operator names another.
func (s *Service) Search(ctx context.Context, p access.Principal, agent access.Agent, userID string, question Question) (Found, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Found{}, err
	}
	userID, err := parseOwner(p, userID)
	if err != nil {
		return Found{}, err
	}
	return s.search(ctx, agentID{p.TenantID, agent.ID}, agent.MemoryVersion, cmp.Or(userID, p.UserID), question)
}

func (s *Service) search(ctx context.Context, id agentID, version db.Version, userID string, question Question) (Found, error) {
	if err := question.check(); err != nil {
		return Found{}, err
	}
	indexes, err := s.catalogs.At(ctx, id, version)
	if err != nil {
		return Found{}, err
	}
	query := search.Query{Text: question.Query, Limit: cmp.Or(question.MaxResults, defaultMaxResults), MinScore: question.MinScore}
	found := Found{Results: indexes.search(userID, query)}
	if found.Count = len(found.Results); found.Count == 0 {
		found.Hint = `Nothing matched. Search goes by words, not meaning: try synonyms, other keywords or the language of the documents, ` +
			`or call memory_get with the path "/" to see what there is.`
		if question.MinScore > 0 {
			found.Hint += " A lower minScore may also help."
		}
	}
	return found, nil
}

func (q Question) check() error {
	switch {
	case strings.TrimSpace(q.Query) == "":
		return fault.Invalid("query is empty; give a question or some keywords")
	case utf8.RuneCountInString(q.Query) > MaxQueryLength:
		return fault.Invalid("query is longer than %d characters; give the words that matter", MaxQueryLength)
	case q.MaxResults < 0 || q.MaxResults > search.MaxHits:
		return fault.Invalid("maxResults must be from 1 to %d", search.MaxHits)
	case !(q.MinScore >= 0 && q.MinScore <= 1):
		return fault.Invalid("minScore must be from 0 to 1")
	}
	return text.Check("query", q.Query)
}
