package search

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	// maxTitleBytes is limited because a title is indexed again with every passage beneath it.
	maxTitleBytes = 200
	maxListDepth  = 8
)

type heading struct {
	start, level   int
	title          string
	followsHeading bool
}

// blockParser parses headings, and the blocks (such as code) inside which a # or an underline is
// not a heading.
var blockParser = parser.NewParser(parser.WithBlockParsers(
	util.Prioritized(parser.NewSetextHeadingParser(), 1),
	util.Prioritized(parser.NewThematicBreakParser(), 2),
	util.Prioritized(shallowLists{parser.NewListParser()}, 3),
	util.Prioritized(parser.NewListItemParser(), 4),
	util.Prioritized(parser.NewCodeBlockParser(), 5),
	util.Prioritized(parser.NewATXHeadingParser(), 6),
	util.Prioritized(parser.NewFencedCodeBlockParser(), 7),
	util.Prioritized(parser.NewHTMLBlockParser(), 8),
	util.Prioritized(parser.NewParagraphParser(), 9),
))

// shallowLists limits the nesting of lists, because parsing deep lists takes quadratic time.
type shallowLists struct{ parser.BlockParser }

func (l shallowLists) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	if depth > 2*maxListDepth { // a list and an item at each level
		return nil, parser.NoChildren
	}
	return l.BlockParser.Open(parent, reader, pc)
}

// eachHeading calls visit with each heading that is not nested in another block.
func eachHeading(source string, visit func(heading)) {
	offset := frontMatterEnd(source)
	body := source[offset:]
	followsHeading := false
	eachBlock(body, func(block ast.Node) {
		h, isHeading := block.(*ast.Heading)
		if isHeading && h.Lines().Len() > 0 {
			from, to := h.Lines().At(0).Start, h.Lines().At(h.Lines().Len()-1).Stop
			visit(heading{
				start:          offset + strings.LastIndexByte(body[:from], '\n') + 1,
				level:          h.Level,
				title:          strings.ToValidUTF8(body[from:min(to, from+maxTitleBytes)], ""),
				followsHeading: followsHeading,
			})
		}
		followsHeading = isHeading
	})
}

// eachBlock calls visit with the top-level blocks of a document, in order. Only the first and last
// lines of each block are kept.
func eachBlock(source string, visit func(ast.Node)) {
	reader := pruningReader{Reader: text.NewReader([]byte(source)), context: parser.NewContext(), visit: visit}
	document := blockParser.Parse(reader, parser.WithContext(reader.context))
	for block := document.FirstChild(); block != nil; block = block.NextSibling() {
		visit(block)
	}
}

// A pruningReader drops the nodes that the parser has finished with, after each line. The full tree
// of a long list would take two hundred times the size of its text.
type pruningReader struct {
	text.Reader

	context parser.Context
	visit   func(ast.Node) // called for each top-level block that is dropped
}

func (r pruningReader) AdvanceLine() {
	r.Reader.AdvanceLine()
	for depth, open := range r.context.OpenedBlocks() {
		// Keep the block before the open one, since an underline can still turn it into a heading.
		for parent := open.Node.Parent(); parent.ChildCount() > 2; {
			finished := parent.FirstChild()
			if parent.RemoveChild(parent, finished); depth == 0 {
				r.visit(finished)
			}
		}
		if lines := open.Node.Lines(); lines.Len() > 2 {
			lines.Set(1, lines.At(lines.Len()-1))
			lines.SetSliced(0, 2)
		}
	}
}

// frontMatterEnd returns the length of the YAML or TOML front matter in source. Its comments and
// closing line would otherwise be parsed as headings.
func frontMatterEnd(source string) int {
	end, fence := 0, ""
	for line := range strings.Lines(source) {
		end += len(line)
		line = strings.TrimRight(line, " \t\n")
		switch {
		case fence == "" && line != "---" && line != "+++", end == len(fence)+2 && line == "":
			return 0
		case fence == "":
			fence = line
		case line == fence:
			return end
		}
	}
	return 0
}
