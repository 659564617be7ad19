package search

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxPassageBytes is the most text that Markdown puts in one passage:
	// about 500 tokens of a model's context.
	MaxPassageBytes = 2000

	// A document of nothing but headings must not cost far more than its size:
	// past the first few, sections are merged to keep this average.
	freeSections, minAverageSectionBytes = 16, 64
	// Each section is indexed with the document's name and the titles above it.
	// Sections are also merged to keep that repeated text within freeRepeatBytes
	// plus maxRepeatRatio times the document, and a large one's within maxRepeatBytes.
	freeRepeatBytes, maxRepeatRatio, maxRepeatBytes = 8 << 10, 4, 4 << 20
)

// Markdown splits a document with LF line ends into passages that follow its
// headings. The document's name and the headings above a passage count toward
// a match. Plain text is Markdown without headings.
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
			end := start + cut(source[start:s.end])
			from, to := trim(source, start, end)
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

// sections cuts source at its headings. A heading with nothing under it but a
// deeper one stays with that one.
func sections(name, source string) []section {
	var (
		result   []section
		current  section
		titles   [6]string
		previous heading
		repeated int // bytes of the name and the titles, in the sections of result
	)
	repeatRatio := min(maxRepeatRatio, maxRepeatBytes/float64(len(source)+1))
	eachHeading(source, func(h heading) {
		bare := h.followsHeading && previous.level < h.level
		crowded := len(result) > freeSections+h.start/minAverageSectionBytes || repeated > freeRepeatBytes+int(repeatRatio*float64(h.start))
		if !bare && !crowded {
			current.end, repeated = h.start, repeated+len(name)+len(current.titles)
			result, current = append(result, current), section{start: h.start}
		}
		titles[h.level-1] = h.title
		clear(titles[h.level:])
		if !crowded {
			current.titles = strings.Join(titles[:h.level], "\n")
		}
		previous = h
	})
	current.end = len(source)
	return append(result, current)
}

// cut returns the length of the first passage of a section. It aims at pieces
// of equal size, and ends at the strongest break in the second half of one.
func cut(section string) int {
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

// trim drops the blank lines around source[start:end], and keeps the first line's indent.
func trim(source string, start, end int) (from, to int) {
	piece := strings.TrimRightFunc(source[start:end], unicode.IsSpace)
	blank := len(piece) - len(strings.TrimLeftFunc(piece, unicode.IsSpace))
	return start + strings.LastIndexByte(piece[:blank], '\n') + 1, start + len(piece)
}
