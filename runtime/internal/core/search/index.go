// Package search ranks passages of text against a query, in memory.
//
// Results depend only on the documents that the searched indexes hold now:
// never on the order of past writes, on the process, or on any other index.
// A write costs time in proportion to the document written, amortised.
//
// An Index keeps no text and takes no lock. Any number of searches may run at
// once, but none during a Put or a Delete.
package search

import (
	"math"
	"slices"
	"unsafe"
)

// A Field is text that counts Weight times toward a match.
type Field struct {
	Text   string
	Weight int
}

// A Span places a passage in its document.
type Span struct {
	Start, End         int32 // bytes, as in text[Start:End]
	StartLine, EndLine int32 // from 1, inclusive
}

// A Passage is what a search finds. A document that is found as a whole has
// one, and may leave Span empty.
type Passage struct {
	Span   Span
	Fields []Field
}

// An Index holds documents by key. The zero value is empty and ready to use.
// It has room for 100 million passages.
type Index struct {
	documents map[string]passageRange
	passages  []passage
	// lengths is apart from passages because scoring reads nothing else. A
	// deleted passage is infinitely long, which scores it zero without a branch.
	lengths []float32

	termIDs   map[termKey]uint32
	terms     []term
	freeTerms []uint32

	livePassages, liveLength int
	liveUnits, deadUnits     int // of sequences; the dead ones stand for postings to drop
	postingCapacity          int
}

type passageRange struct{ first, count uint32 }

type passage struct {
	key  string
	span Span
	// One array for all would be copied as it grew, and every goroutine of a
	// process can end up waiting for a copy that large.
	sequence sequence
}

type term struct {
	key      termKey
	postings []posting // by rising passage, deleted ones included until compaction
	passages uint32    // live passages that hold the term
	// released is one more than the last passage taken off that count, so that
	// a term which a passage repeats is taken off once.
	released uint32
}

// A posting is a passage's number and, in the low bits, how often it holds a term.
type posting uint32

const (
	frequencyBits = 5
	maxFrequency  = 1<<frequencyBits - 1
)

func (p posting) passage() uint32   { return uint32(p >> frequencyBits) }
func (p posting) frequency() uint32 { return uint32(p & maxFrequency) }

func holds(postings []posting, passage uint32) bool {
	at, _ := slices.BinarySearch(postings, posting(passage<<frequencyBits))
	return at < len(postings) && postings[at].passage() == passage
}

var deleted = float32(math.Inf(1))

// Len returns the number of documents.
func (ix *Index) Len() int { return len(ix.documents) }

// Size estimates the bytes that the index occupies.
func (ix *Index) Size() int {
	const documentEntry, termEntry = 48, 32 // a map's slot, with its slack
	return len(ix.documents)*documentEntry + len(ix.termIDs)*termEntry +
		cap(ix.passages)*int(unsafe.Sizeof(passage{})) + cap(ix.terms)*int(unsafe.Sizeof(term{})) +
		(cap(ix.lengths)+ix.postingCapacity)*4 + ix.liveUnits*2
}

// Put adds a document, in place of any with the same key.
func (ix *Index) Put(key string, passages ...Passage) {
	if ix.documents == nil {
		ix.documents, ix.termIDs = map[string]passageRange{}, map[termKey]uint32{}
	}
	ix.Delete(key)
	ix.documents[key] = passageRange{uint32(len(ix.passages)), uint32(len(passages))}
	tokens, written := make([]token, 0, 512), make(sequence, 0, 1024)
	for _, p := range passages {
		id, length := uint32(len(ix.passages)), 0
		written = written[:0]
		for _, field := range p.Fields {
			tokens = analyze(tokens[:0], field.Text)
			length += ix.addField(id, &written, tokens, max(field.Weight, 1))
		}
		length = max(length, 1)
		ix.passages = append(ix.passages, passage{key, p.Span, slices.Clone(written)})
		ix.lengths = append(ix.lengths, float32(length))
		ix.livePassages++
		ix.liveUnits += len(written)
		ix.liveLength += int(ix.lengths[id])
	}
}

// addField posts a field's tokens, adds them to written, and returns its weighted length in words.
func (ix *Index) addField(id uint32, written *sequence, tokens []token, weight int) (length int) {
	for _, tok := range tokens {
		termID := ix.intern(tok.key)
		*written = written.add(termID, tok.kind)
		if tok.kind == word {
			length += weight
		}
		t := &ix.terms[termID]
		if n := len(t.postings); n == 0 || t.postings[n-1].passage() != id {
			ix.postingCapacity -= cap(t.postings)
			t.postings = append(t.postings, posting(id<<frequencyBits))
			ix.postingCapacity += cap(t.postings)
			t.passages++
		}
		last := &t.postings[len(t.postings)-1]
		*last += posting(min(weight, int(maxFrequency-last.frequency())))
	}
	*written = written.add(0, boundary)
	return length
}

func (ix *Index) intern(key termKey) uint32 {
	id, ok := ix.termIDs[key]
	if ok {
		return id
	}
	if n := len(ix.freeTerms); n > 0 {
		id, ix.freeTerms = ix.freeTerms[n-1], ix.freeTerms[:n-1]
	} else {
		id, ix.terms = uint32(len(ix.terms)), append(ix.terms, term{})
	}
	ix.terms[id].key, ix.termIDs[key] = key, id
	return id
}

// Delete removes a document, if it is there. Statistics are exact at once;
// the space comes back when a quarter of the index is dead.
func (ix *Index) Delete(key string) {
	document, ok := ix.documents[key]
	if !ok {
		return
	}
	delete(ix.documents, key)
	for id := document.first; id < document.first+document.count; id++ {
		for termID, kind := range ix.tokens(id) {
			if kind != boundary {
				ix.release(termID, id)
			}
		}
		ix.livePassages--
		ix.liveLength -= int(ix.lengths[id])
		ix.lengths[id] = deleted
		units := len(ix.passages[id].sequence)
		ix.liveUnits, ix.deadUnits, ix.passages[id].sequence = ix.liveUnits-units, ix.deadUnits+units, nil
	}
	if 4*ix.livePassages < 3*len(ix.passages) || 3*ix.deadUnits > ix.liveUnits {
		ix.compact()
	}
}

func (ix *Index) release(termID, passageID uint32) {
	t := &ix.terms[termID]
	if t.passages == 0 || t.released == passageID+1 {
		return
	}
	t.released = passageID + 1
	if t.passages--; t.passages == 0 {
		ix.postingCapacity -= cap(t.postings)
		delete(ix.termIDs, t.key)
		*t = term{}
		ix.freeTerms = append(ix.freeTerms, termID)
	}
}

// compact drops deleted passages and renumbers the rest, in the same order.
func (ix *Index) compact() {
	oldLengths, renumbered := ix.lengths, make([]uint32, len(ix.passages))
	passages, lengths := make([]passage, 0, ix.livePassages), make([]float32, 0, ix.livePassages)
	for id, p := range ix.passages {
		if oldLengths[id] == deleted {
			continue
		}
		renumbered[id] = uint32(len(passages))
		passages, lengths = append(passages, p), append(lengths, oldLengths[id])
	}
	ix.passages, ix.lengths, ix.deadUnits = passages, lengths, 0

	for key, document := range ix.documents {
		if document.count > 0 {
			ix.documents[key] = passageRange{renumbered[document.first], document.count}
		}
	}
	for i := range ix.terms {
		t := &ix.terms[i]
		t.released = 0
		t.postings = slices.DeleteFunc(t.postings, func(p posting) bool { return oldLengths[p.passage()] == deleted })
		for j, p := range t.postings {
			t.postings[j] = posting(renumbered[p.passage()]<<frequencyBits | p.frequency())
		}
	}
}
