package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Short passages often tie, and breaking a tie compares two keys, which misses the CPU cache. So
// candidates are chosen by score alone where possible, and sorted only where their order matters.

type candidate struct {
	score   float32
	passage uint32
	layer   int
}

// threshold returns the lowest score that is still among the best so far.
func (s *searcher) threshold() float32 { return max(s.topScores[0], math.SmallestNonzeroFloat32) }

// addCandidate keeps a candidate that has reached the threshold, unless a later layer hides it. Its
// score replaces the lowest one in the topScores heap.
func (s *searcher) addCandidate(c candidate) {
	if s.isHidden(c) {
		return
	}
	s.best = append(s.best, c)
	at := 0
	for child := 1; child < s.pool; at, child = child, 2*child+1 {
		if child+1 < s.pool && s.topScores[child+1] < s.topScores[child] {
			child++
		}
		if s.topScores[child] >= c.score {
			break
		}
		s.topScores[at] = s.topScores[child]
	}
	s.topScores[at] = c.score
}

func (s *searcher) isHidden(c candidate) bool {
	for _, above := range s.layers[c.layer+1:] {
		if _, ok := above.documents[s.passage(c).key]; ok {
			return true
		}
	}
	return false
}

// shortlist trims s.best to the s.pool best candidates, unsorted.
func (s *searcher) shortlist() {
	threshold, above := s.threshold(), 0
	s.best = slices.DeleteFunc(s.best, func(c candidate) bool { return c.score < threshold })
	for i, c := range s.best {
		if c.score > threshold {
			s.best[above], s.best[i] = c, s.best[above]
			above++
		}
	}
	if len(s.best) > s.pool {
		s.partialSort(s.best[above:], s.pool-above)
		s.best = s.best[:s.pool]
	}
}

// partialSort moves the n best candidates to the front, best first, and returns them.
func (s *searcher) partialSort(candidates []candidate, n int) []candidate {
	front := candidates[:n]
	slices.SortFunc(front, s.compare)
	for i := n; n > 0 && i < len(candidates); i++ {
		if c := candidates[i]; s.compare(c, front[n-1]) < 0 {
			at, _ := slices.BinarySearchFunc(front, c, s.compare)
			candidates[i] = front[n-1]
			copy(front[at+1:], front[at:])
			front[at] = c
		}
	}
	return front
}

// compare orders the better candidate first. Ties go by key and then by position in the document,
// so that every replica gives the same order.
func (s *searcher) compare(x, y candidate) int {
	switch {
	case x.score > y.score:
		return -1
	case x.score < y.score:
		return 1
	}
	return cmp.Or(strings.Compare(s.passage(x).key, s.passage(y).key), cmp.Compare(x.passage, y.passage))
}

func (s *searcher) passage(c candidate) *passage { return &s.layers[c.layer].passages[c.passage] }
