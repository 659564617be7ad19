package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Short passages often tie, and breaking a tie reads two keys from far away in
// memory. So candidates are chosen by score alone where that settles it, and
// only those whose order matters are ever put in order.

type candidate struct {
	score   float32
	passage uint32
	layer   int
}

// threshold is the least that a passage must score to be among the best so far.
func (s *searcher) threshold() float32 { return max(s.bar[0], math.SmallestNonzeroFloat32) }

// offer gathers a candidate that has reached the threshold, and raises the threshold.
func (s *searcher) offer(c candidate) {
	if s.hidden(c) {
		return
	}
	s.best = append(s.best, c)
	at := 0
	for child := 1; child < s.pool; at, child = child, 2*child+1 {
		if child+1 < s.pool && s.bar[child+1] < s.bar[child] {
			child++
		}
		if s.bar[child] >= c.score {
			break
		}
		s.bar[at] = s.bar[child]
	}
	s.bar[at] = c.score
}

func (s *searcher) hidden(c candidate) bool {
	for _, above := range s.layers[c.layer+1:] {
		if _, ok := above.documents[s.passage(c).key]; ok {
			return true
		}
	}
	return false
}

// shortlist keeps the pool's worth of best candidates, in no order.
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
		s.bringForward(s.best[above:], s.pool-above)
		s.best = s.best[:s.pool]
	}
}

// bringForward moves the n best candidates to the front, best first, and returns them.
func (s *searcher) bringForward(candidates []candidate, n int) []candidate {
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

// compare puts the better candidate first. Ties go by key and then by place in
// the document, which every replica agrees on.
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
