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

// A Span is the location of a passage in its document.
type Span struct {
	Start, End         int32 // bytes, as in text[Start:End]
	StartLine, EndLine int32 // from 1, inclusive
}

// A Passage is the unit that a search returns. A document that is searched as a whole has a single
// Passage, and may leave Span empty.
type Passage struct {
	Span   Span
	Fields []Field
}

// An Index holds documents by key. The zero value is empty and ready to use.
// It has room for 100 million passages.
type Index struct {
	documents map[string]passageRange
	passages  []passage
	// lengths is separate from passages because scoring reads nothing else. A deleted passage has
	// infinite length, which makes its score zero without a branch.
	lengths []float32

	termIDs   map[termKey]uint32
	terms     []term
	freeTerms []uint32

	livePassages, liveLength int
	liveUnits, deadUnits     int // uint16s in sequences; deadUnits estimates the postings to drop
	postingCapacity          int
}

type passageRange struct{ first, count uint32 }

type passage struct {
	key  string
	span Span
	// Each passage has its own array. A shared one would be copied as it grew, and such a large
	// copy can stall every goroutine in the process.
	sequence sequence
}

type term struct {
	key      termKey
	postings []posting // sorted by passage; includes deleted passages until compaction
	passages uint32    // how many live passages contain the term
	// released is 1 + the id of the last passage subtracted from that count. It keeps a passage
	// that repeats the term from being subtracted twice.
	released uint32
}

// A posting packs a passage id and, in the low bits, the term's frequency in that passage.
type posting uint32

const (
	frequencyBits = 5
	maxFrequency  = 1<<frequencyBits - 1
)

func (p posting) passage() uint32   { return uint32(p >> frequencyBits) }
func (p posting) frequency() uint32 { return uint32(p & maxFrequency) }

func hasPassage(postings []posting, passage uint32) bool {
	at, _ := slices.BinarySearch(postings, posting(passage<<frequencyBits))
	return at < len(postings) && postings[at].passage() == passage
}

var deletedLength = float32(math.Inf(1))

// Len returns the number of documents.
func (ix *Index) Len() int { return len(ix.documents) }

// Size estimates the bytes that the index occupies.
func (ix *Index) Size() int {
	const documentEntry, termEntry = 48, 32 // bytes per map entry, with overhead
	return len(ix.documents)*documentEntry + len(ix.termIDs)*termEntry +
		cap(ix.passages)*int(unsafe.Sizeof(passage{})) + cap(ix.terms)*int(unsafe.Sizeof(term{})) +
		(cap(ix.lengths)+ix.postingCapacity)*4 + ix.liveUnits*2
}

// Put adds a document, replacing any with the same key.
func (ix *Index) Put(key string, passages ...Passage) {
	if ix.documents == nil {
		ix.documents, ix.termIDs = map[string]passageRange{}, map[termKey]uint32{}
	}
	ix.Delete(key)
	ix.documents[key] = passageRange{uint32(len(ix.passages)), uint32(len(passages))}
	tokens, seq := make([]token, 0, 512), make(sequence, 0, 1024)
	for _, p := range passages {
		id, length := uint32(len(ix.passages)), 0
		seq = seq[:0]
		for _, field := range p.Fields {
			tokens = analyze(tokens[:0], field.Text)
			length += ix.addField(id, &seq, tokens, max(field.Weight, 1))
		}
		length = max(length, 1)
		ix.passages = append(ix.passages, passage{key, p.Span, slices.Clone(seq)})
		ix.lengths = append(ix.lengths, float32(length))
		ix.livePassages++
		ix.liveUnits += len(seq)
		ix.liveLength += int(ix.lengths[id])
	}
}

// addField adds a field's tokens to the postings and to seq. It returns the field's weighted length
// in words.
func (ix *Index) addField(id uint32, seq *sequence, tokens []token, weight int) (length int) {
	for _, tok := range tokens {
		termID := ix.intern(tok.key)
		*seq = seq.add(termID, tok.kind)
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
	*seq = seq.add(0, boundary)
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

// Delete removes a document, if present. Statistics are updated at once; memory is reclaimed once a
// quarter of the index is deleted.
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
		ix.lengths[id] = deletedLength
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
		if oldLengths[id] == deletedLength {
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
		t.postings = slices.DeleteFunc(t.postings, func(p posting) bool { return oldLengths[p.passage()] == deletedLength })
		for j, p := range t.postings {
			t.postings[j] = posting(renumbered[p.passage()]<<frequencyBits | p.frequency())
		}
	}
}
