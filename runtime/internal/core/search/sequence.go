package search

import "iter"

// A sequence is a list of tokens by term id. Each takes one unit, or two if the
// first has its low bit set. Ids go to terms as they first appear, so common
// words are short: this is nearly as small as varints, and far quicker to read.
type sequence []uint16

func (s sequence) add(termID uint32, kind tokenKind) sequence {
	value := (termID<<kindBits | uint32(kind)) << 1
	if value < 1<<16 {
		return append(s, uint16(value))
	}
	return append(s, uint16(value|1), uint16(value>>16))
}

// tokens yields a passage's term ids in the order of its text.
func (ix *Index) tokens(passageID uint32) iter.Seq2[uint32, tokenKind] {
	return func(yield func(uint32, tokenKind) bool) {
		units := ix.passages[passageID].sequence
		for i := 0; i < len(units); i++ {
			value := uint32(units[i])
			if value&1 != 0 {
				i++
				value |= uint32(units[i]) << 16
			}
			if !yield(value>>(kindBits+1), tokenKind(value>>1&(1<<kindBits-1))) {
				return
			}
		}
	}
}
