package search

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxPassageBytes is the size limit of a passage from Markdown: about 500 tokens of a model's
	// context.
	MaxPassageBytes = 2000

	// A document of nothing but headings must not cost far more than its size. After freeSections,
	// sections are merged to keep their average size above minAverageSectionBytes.
	freeSections, minAverageSectionBytes = 16, 64
	// Each section is indexed with the document's name and the titles above it. Sections are also
	// merged to limit that repeated text to freeRepeatBytes, plus the smaller of maxRepeatRatio
	// times the document's size and maxRepeatBytes.
	freeRepeatBytes, maxRepeatRatio, maxRepeatBytes = 8 << 10, 4, 4 << 20
)

// Markdown splits a document with LF line ends into passages at its headings. The document's name
// and the headings above a passage count toward a match. Plain text works too.
func Markdown(name, source string) []Passage {
	name = strings.TrimSuffix(name, path.Ext(name))
	var passages []Passage
	line, counted := int32(1), 0
	lineAt := func(offset int) int32 {
		line, counted = line+int32(strings.Count(source[counted:offset], "\n")), offset
		return line
	}
	for _, s := range sections(name, source) {
		for start := s.start; start < s.end; {
			end := start + firstPassageLen(source[start:s.end])
			from, to := trimBlankLines(source, start, end)
			if start = end; from == to {
				continue
			}
			passages = append(passages, Passage{
				Span:   Span{int32(from), int32(to), lineAt(from), lineAt(to)},
				Fields: []Field{{name, 1}, {s.titles, 1}, {source[from:to], 1}},
			})
		}
	}
	return passages
}

type section struct {
	start, end int
	titles     string // its own heading and those above it
}

// sections splits source at its headings. A heading followed directly by a deeper one shares its section.
func sections(name, source string) []section {
	var (
		result   []section
		current  section
		titles   [6]string
		previous heading
		repeated int // bytes of the name and the titles, summed over the sections in result
	)
	repeatRatio := min(maxRepeatRatio, maxRepeatBytes/float64(len(source)+1))
	eachHeading(source, func(h heading) {
		parentIsEmpty := h.followsHeading && previous.level < h.level
		overBudget := len(result) > freeSections+h.start/minAverageSectionBytes || repeated > freeRepeatBytes+int(repeatRatio*float64(h.start))
		if !parentIsEmpty && !overBudget {
			current.end, repeated = h.start, repeated+len(name)+len(current.titles)
			result, current = append(result, current), section{start: h.start}
		}
		titles[h.level-1] = h.title
		clear(titles[h.level:])
		if !overBudget {
			current.titles = strings.Join(titles[:h.level], "\n")
		}
		previous = h
	})
	current.end = len(source)
	return append(result, current)
}

// firstPassageLen returns the length of the first passage of a section. It aims at passages of equal size,
// and cuts at the strongest separator (blank line, line end, full stop…) between half that size and all of it.
func firstPassageLen(section string) int {
	if len(section) <= MaxPassageBytes {
		return len(section)
	}
	pieces := (len(section) + MaxPassageBytes - 1) / MaxPassageBytes
	limit := min(len(section)/pieces+MaxPassageBytes/10, MaxPassageBytes)
	for _, separator := range []string{"\n\n", "\n", ". ", "。", " ", ","} {
		if at := strings.LastIndex(section[limit/2:limit], separator); at >= 0 {
			return limit/2 + at + len(separator)
		}
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(section[limit]); back++ {
		limit--
	}
	return limit
}

// trimBlankLines drops the blank lines around source[start:end], and keeps the first line's indent.
func trimBlankLines(source string, start, end int) (from, to int) {
	piece := strings.TrimRightFunc(source[start:end], unicode.IsSpace)
	blank := len(piece) - len(strings.TrimLeftFunc(piece, unicode.IsSpace))
	return start + strings.LastIndexByte(piece[:blank], '\n') + 1, start + len(piece)
}
