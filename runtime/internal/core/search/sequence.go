package search

import "iter"

// A sequence is a passage's tokens, encoded as term ids with kinds. A token takes one uint16, or
// two if the first has its low bit set. Ids are assigned in order of first use, so common words
// take one. This is nearly as small as varints, and much faster to read.
type sequence []uint16

func (s sequence) add(termID uint32, kind tokenKind) sequence {
	value := (termID<<kindBits | uint32(kind)) << 1
	if value < 1<<16 {
		return append(s, uint16(value))
	}
	return append(s, uint16(value|1), uint16(value>>16))
}

// tokens yields a passage's term ids and kinds, in the order of its text.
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
