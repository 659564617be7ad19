// Package search ranks passages of text against a query, in memory.
//
// Results depend only on the documents that the searched indexes currently hold: never on the order
// of past writes, on the process, or on any other index. A write takes amortised time proportional
// to the size of the document written.
//
// An Index keeps no text and takes no lock. Any number of searches may run at once, but none during
// a Put or a Delete.
package search

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// MaxHits is the most hits that one search returns.
const MaxHits = 50

// The customary BM25 parameters.
const (
	k1 = 1.2
	b  = 0.75
)

// maxQueryTerms limits the work of a query, which is cut off at the first distinct term past this many.
// A term's index must fit in a byte.
const maxQueryTerms = 200

// A Query asks for the Limit best passages (at most MaxHits) that score MinScore or more.
type Query struct {
	Text     string
	Limit    int
	MinScore float64
	// Pool is how many of BM25's best candidates are reranked, which is most of a search's work.
	// Zero means MaxHits. The value used is at least Limit, but never more than MaxHits.
	Pool int
}

// A Hit is a passage that contains at least one term of the query.
type Hit struct {
	Key   string
	Span  Span
	Layer int // which of the searched indexes holds it
	// Score is between 0 and 1. It measures how much of the query the passage matches, with rare
	// words counting most; it is not relative to the best hit. A passage with every word scores
	// about 0.75, and one with the exact phrase more.
	Score float64
}

// Search ranks the passages of several indexes as one collection, best first.
// A key in a later layer hides the same key in earlier ones. A nil layer is empty.
func Search(query Query, layers ...*Index) []Hit {
	s := searchers.Get().(*searcher)
	defer s.recycle()
	if !s.begin(layers) {
		return nil
	}
	s.pool = min(max(cmp.Or(query.Pool, MaxHits), query.Limit), MaxHits)
	s.parse(query.Text)
	for i := range s.layers {
		s.collect(i)
	}
	if len(s.best) == 0 {
		return nil
	}
	s.shortlist()
	s.rerank()

	hits := make([]Hit, 0, min(max(query.Limit, 0), len(s.best)))
	for _, c := range s.partialSort(s.best, cap(hits)) {
		score := max(math.Round(-math.Expm1(-1.5*float64(c.score/s.fullMatch))*1e4), 1) / 1e4
		if score < query.MinScore {
			break
		}
		p := s.passage(c)
		hits = append(hits, Hit{Key: p.key, Span: p.span, Layer: c.layer, Score: score})
	}
	return hits
}

// A searcher is the state of one search. Searchers are pooled to reuse their buffers.
type searcher struct {
	layers        []*Index
	passages      int
	pool          int
	lengthPenalty float32 // BM25's k1·b, divided by the average passage length

	tokens []token
	terms  []queryTerm
	phrase []byte // the query's words in order, as indexes into terms
	// fullMatch is the score of a passage of average length that contains each query word once.
	fullMatch float32

	scores    []float32 // by passage; all zero between uses
	best      []candidate
	topScores [MaxHits]float32 // a min-heap of the highest scores so far
	reranker
}

type queryTerm struct {
	token
	idf    float32
	weight float32 // zero for a stop word that is used only to match the phrase

	postings []posting // in the layer that is being rescored
}

var (
	searchers  = sync.Pool{New: func() any { return new(searcher) }}
	emptyIndex Index
)

func (s *searcher) begin(layers []*Index) (anyPassages bool) {
	s.passages = 0
	length := 0
	for _, ix := range layers {
		ix = cmp.Or(ix, &emptyIndex)
		s.layers = append(s.layers, ix)
		s.passages += ix.livePassages
		length += ix.liveLength
	}
	s.lengthPenalty = k1 * b * float32(s.passages) / float32(max(length, 1))
	return s.passages > 0
}

func (s *searcher) recycle() {
	clear(s.layers)
	clear(s.terms)
	clear(s.topScores[:])
	s.layers, s.terms, s.phrase, s.best = s.layers[:0], s.terms[:0], s.phrase[:0], s.best[:0]
	searchers.Put(s)
}

func (s *searcher) parse(text string) {
	s.tokens = analyze(s.tokens[:0], text)
	onlyStopWords := !slices.ContainsFunc(s.tokens, func(t token) bool { return t.kind == word })
	s.fullMatch = 0
	for _, tok := range s.tokens {
		at := s.termIndex(tok.key)
		if at < 0 {
			if len(s.terms) == maxQueryTerms {
				break
			}
			at, s.terms = len(s.terms), append(s.terms, queryTerm{token: tok, idf: s.idf(s.passagesWith(tok.key))})
		}
		if tok.kind != variant {
			s.phrase = append(s.phrase, byte(at))
		}
		if t := &s.terms[at]; t.weight == 0 && (tok.kind != stopWord || onlyStopWords) {
			t.kind, t.weight = tok.kind, t.idf
			if tok.kind != variant {
				s.fullMatch += t.weight
			}
		}
	}
}

func (s *searcher) termIndex(key termKey) int {
	return slices.IndexFunc(s.terms, func(t queryTerm) bool { return t.key == key })
}

func (s *searcher) passagesWith(key termKey) (count uint32) {
	for _, ix := range s.layers {
		if id, ok := ix.termIDs[key]; ok {
			count += ix.terms[id].passages
		}
	}
	return count
}

// idf returns the inverse document frequency. An unknown term counts as if one passage contained it.
func (s *searcher) idf(passagesWith uint32) float32 {
	return float32(math.Log(float64(s.passages+1) / (float64(max(passagesWith, 1)) + 0.5)))
}

// saturate is BM25's term frequency weight. It is 1 for one occurrence in a passage of average
// length, and never more than k1+1.
func saturate(frequency, length, lengthPenalty float32) float32 {
	return (k1 + 1) * frequency / (frequency + k1*(1-b) + lengthPenalty*length)
}

// collect scores one layer with BM25, and gathers the passages that may be among the best.
func (s *searcher) collect(layer int) {
	ix := s.layers[layer]
	s.scores = slices.Grow(s.scores[:0], len(ix.lengths))
	scores := s.scores[:len(ix.lengths)]
	for _, t := range s.terms {
		if id, ok := ix.termIDs[t.key]; ok && t.weight > 0 {
			accumulate(scores, ix.lengths, ix.terms[id].postings, t.weight, s.lengthPenalty)
		}
	}
	threshold := s.threshold()
	for id, score := range scores {
		if score >= threshold {
			s.addCandidate(candidate{score, uint32(id), layer})
			threshold = s.threshold()
		}
	}
	clear(scores)
}

// accumulate is the hot loop of a search. If it were inlined, its variables would spill out of registers.
//
//go:noinline
func accumulate(scores, lengths []float32, postings []posting, weight, lengthPenalty float32) {
	lengths = lengths[:len(scores)]
	for _, p := range postings {
		id := p.passage()
		scores[id] += weight * saturate(float32(p.frequency()), lengths[id], lengthPenalty)
	}
}
