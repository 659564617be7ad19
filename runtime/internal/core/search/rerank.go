package search

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// BM25 picks the candidates, and this file only reorders them. So a passage that has no word of the
// query is never returned.
const (
	// pairWeight rewards two words that are adjacent in both the query and the passage.
	// phraseWeight rewards a match of the whole query, word for word.
	pairWeight   = 0.15
	phraseWeight = 0.3

	// Relevance feedback uses the usual settings of the RM3 model: ten terms from the ten best
	// passages weigh as much as the query itself.
	feedbackPassages = 10
	feedbackTerms    = 10
	feedbackWeight   = 0.5
	negligibleOdds   = 0.01
	// Shorter queries are exact look-ups, so they get no feedback.
	minFeedbackWords = 4
)

// reranker holds the buffers of the second pass.
type reranker struct {
	slots   []uint8 // by term id: 1 + the term's index in the list given to rescore, or 0
	found   []occurrence
	encoded []byte // the occurrences in found, encoded like searcher.phrase
	// followers[i] is a bit set of the terms that directly follow term i in the query.
	followers [maxQueryTerms][4]uint64
	related   []relatedTerm
	seen      map[termKey]int // indexes into related
}

type relatedTerm struct {
	key      termKey
	weight   float32
	passages uint32 // document frequency in the layer where the term was first seen
}

func (s *searcher) rerank() {
	words := 0
	for _, t := range s.terms {
		if t.kind == word {
			words++
		}
	}
	hasAllWords := false
	if len(s.phrase) > 1 {
		s.recordPairs()
		s.rescore(s.terms, func(c *candidate) {
			if s.lacksPairs(*c) {
				return
			}
			bonus, matched := s.proximity(*c)
			c.score += bonus
			hasAllWords = hasAllWords || matched == words
		})
	}
	// Feedback helps when the query and the documents use different words. It is not needed if some
	// passage has every word of the query.
	if !hasAllWords && words >= minFeedbackWords && len(s.best) > feedbackPassages {
		s.applyFeedback()
	}
}

// rescore calls visit for each candidate, after setting s.slots and the terms' postings for the
// candidate's layer.
func (s *searcher) rescore(terms []queryTerm, visit func(*candidate)) {
	for layer, ix := range s.layers {
		s.slots = slices.Grow(s.slots[:0], len(ix.terms))[:len(ix.terms)]
		var buffer [32]uint32
		marked := buffer[:0]
		for i, t := range terms {
			terms[i].postings = nil
			if id, ok := ix.termIDs[t.key]; ok {
				s.slots[id], marked = uint8(i+1), append(marked, id)
				terms[i].postings = ix.terms[id].postings
			}
		}
		for i := range s.best {
			if s.best[i].layer == layer {
				visit(&s.best[i])
			}
		}
		for _, id := range marked {
			s.slots[id] = 0
		}
	}
}

// lacksPairs reports whether a candidate is missing a word from every adjacent pair in the query.
// It then cannot match a pair, the phrase or all the words, so its tokens need not be read.
func (s *searcher) lacksPairs(c candidate) bool {
	words, hasPrevious := 0, false
	for _, at := range s.phrase {
		if t := &s.terms[at]; t.kind == word {
			has := hasPassage(t.postings, c.passage)
			if has && hasPrevious {
				return false
			}
			words, hasPrevious = words+1, has
		}
	}
	return words > 1
}

// An occurrence is a word of the query, found in a passage.
type occurrence struct {
	term    int
	pos     int // position, counting stop words
	wordPos int // position, not counting stop words
}

// What each kind of token adds to the two position counters. A stop word counts in pos but not in
// wordPos. A variant only respells the words before it, so it counts in neither.
var (
	posStep     = [...]int{word: 1, stopWord: 1, variant: 0, boundary: 1}
	wordPosStep = [...]int{word: 1, stopWord: 0, variant: 0, boundary: 1}
)

func (s *searcher) occurrences(c candidate) []occurrence {
	found, slots, pos, wordPos := s.found[:0], s.slots, 0, 0
	for id, kind := range s.layers[c.layer].tokens(c.passage) {
		pos, wordPos = pos+posStep[kind], wordPos+wordPosStep[kind]
		if slot := slots[id]; slot != 0 && kind < variant {
			found = append(found, occurrence{int(slot - 1), pos, wordPos})
		}
	}
	s.found = found
	return found
}

// proximity returns a candidate's bonus for word order, and how many of the query's words it contains.
func (s *searcher) proximity(c candidate) (bonus float32, matched int) {
	var present, paired [maxQueryTerms]bool
	found := s.occurrences(c)
	previous := occurrence{wordPos: math.MinInt}
	for _, o := range found {
		t := &s.terms[o.term]
		if t.kind != word {
			continue
		}
		if !present[o.term] {
			present[o.term] = true
			matched++
		}
		if o.wordPos == previous.wordPos+1 && !paired[o.term] && s.follows(previous.term, o.term) {
			paired[o.term] = true
			bonus += pairWeight * (s.terms[previous.term].weight + t.weight)
		}
		previous = o
	}
	if s.hasPhrase(found) {
		bonus += phraseWeight * s.fullMatch
	}
	return bonus, matched
}

// hasPhrase reports whether the occurrences contain the whole query, word for word. The query and the
// passage may each repeat a word thousands of times, so it uses a substring search and not nested loops.
func (s *searcher) hasPhrase(found []occurrence) bool {
	const gap = maxQueryTerms // not the index of any term
	if len(found) < len(s.phrase) {
		return false
	}
	s.encoded = s.encoded[:0]
	for i, o := range found {
		if i > 0 && o.pos != found[i-1].pos+1 {
			s.encoded = append(s.encoded, gap)
		}
		s.encoded = append(s.encoded, byte(o.term))
	}
	return bytes.Contains(s.encoded, s.phrase)
}

// recordPairs fills s.followers from the query.
func (s *searcher) recordPairs() {
	clear(s.followers[:len(s.terms)])
	previous := -1
	for _, at := range s.phrase {
		if s.terms[at].weight == 0 {
			continue
		}
		if previous >= 0 {
			s.followers[previous][at/64] |= 1 << (at % 64)
		}
		previous = int(at)
	}
}

// follows reports whether second comes right after first in the query, ignoring stop words.
func (s *searcher) follows(first, second int) bool {
	return s.followers[first][second/64]&(1<<(second%64)) != 0
}

// applyFeedback boosts the candidates that share vocabulary with the best ones. Scores are rescaled
// to keep the same top score, so that feedback cannot make a weak match look strong.
func (s *searcher) applyFeedback() {
	var buffer [feedbackTerms]queryTerm
	s.partialSort(s.best, feedbackPassages)
	terms := s.expansion(buffer[:0])
	top, newTop := s.best[0].score, float32(0)
	s.rescore(terms, func(c *candidate) {
		ix := s.layers[c.layer]
		var frequencies [feedbackTerms + 1]uint16
		for id, kind := range ix.tokens(c.passage) {
			if slot := s.slots[id]; slot != 0 && kind == word {
				frequencies[slot]++
			}
		}
		c.score *= 1 - feedbackWeight
		for i, t := range terms {
			c.score += feedbackWeight * t.weight * saturate(float32(frequencies[i+1]), ix.lengths[c.passage], s.lengthPenalty)
		}
		newTop = max(newTop, c.score)
	})
	for i := range s.best {
		s.best[i].score *= top / newTop
	}
}

// expansion appends the terms most typical of the best candidates. Their weights add up to the query's.
func (s *searcher) expansion(terms []queryTerm) []queryTerm {
	if s.seen == nil {
		s.seen = map[termKey]int{}
	}
	clear(s.seen)
	s.related = s.related[:0]
	for _, c := range s.best[:feedbackPassages] {
		// A BM25 score is the log odds of relevance. Weighting by the odds lets a clear winner
		// supply nearly all the terms, so that it stays on top.
		odds := float32(math.Exp(float64(c.score - s.best[0].score)))
		if odds < negligibleOdds {
			break
		}
		ix := s.layers[c.layer]
		share := odds / ix.lengths[c.passage]
		for id, kind := range ix.tokens(c.passage) {
			if kind != word {
				continue
			}
			key := ix.terms[id].key
			at, ok := s.seen[key]
			if !ok {
				at, s.related = len(s.related), append(s.related, relatedTerm{key: key, passages: ix.terms[id].passages})
				s.seen[key] = at
			}
			s.related[at].weight += share
		}
	}
	for _, r := range s.related {
		full := len(terms) == feedbackTerms
		// The count in one layer gives an upper bound on the idf, which rules out most terms
		// without a look-up.
		if full && r.weight*s.idf(r.passages) <= terms[feedbackTerms-1].weight {
			continue
		}
		t := queryTerm{token: token{key: r.key}, idf: s.idf(s.passagesWith(r.key))}
		if t.weight = r.weight * t.idf; full && t.weight <= terms[feedbackTerms-1].weight {
			continue
		}
		if full {
			terms = terms[:feedbackTerms-1]
		}
		terms = append(terms, t)
		slices.SortStableFunc(terms, func(x, y queryTerm) int { return cmp.Compare(y.weight, x.weight) })
	}
	var total float32
	for _, t := range terms {
		total += t.weight
	}
	for i := range terms {
		terms[i].weight *= s.fullMatch / total
	}
	return terms
}
