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

// SearchRequest holds the arguments of Search and of memory_search.
type SearchRequest struct {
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

// SearchResult is the result of a search: the matching passages, best first.
type SearchResult struct {
	Results []Passage `json:"results"`
	Count   int       `json:"count"`
	Hint    string    `json:"hint,omitempty" jsonschema:"How to ask again, when nothing was found."`
}

// Search searches the shared memory together with one user's personal memory. The user is p's own
// by default; only the operator may name another.
func (s *Service) Search(ctx context.Context, p access.Principal, agent access.Agent, userID string, req SearchRequest) (SearchResult, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return SearchResult{}, err
	}
	userID, err := parseOwner(p, userID)
	if err != nil {
		return SearchResult{}, err
	}
	return s.search(ctx, agentRef{p.TenantID, agent.ID}, agent.MemoryVersion, cmp.Or(userID, p.UserID), req)
}

func (s *Service) search(ctx context.Context, ref agentRef, version db.Version, userID string, req SearchRequest) (SearchResult, error) {
	if err := req.validate(); err != nil {
		return SearchResult{}, err
	}
	index, err := s.indexes.At(ctx, ref, version)
	if err != nil {
		return SearchResult{}, err
	}
	query := search.Query{Text: req.Query, Limit: cmp.Or(req.MaxResults, defaultMaxResults), MinScore: req.MinScore}
	found := SearchResult{Results: index.search(userID, query)}
	if found.Count = len(found.Results); found.Count == 0 {
		found.Hint = `Nothing matched. Search goes by words, not meaning: try synonyms, other keywords or the language of the documents, ` +
			`or call memory_get with the path "/" to see what there is.`
		if req.MinScore > 0 {
			found.Hint += " A lower minScore may also help."
		}
	}
	return found, nil
}

func (q SearchRequest) validate() error {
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
