// Package docs checks the links between the project's Markdown pages. Run it with -count=1:
// the pages are outside this module, so Go's test cache does not notice when they change.
package docs

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

var (
	repository  = os.DirFS("../..")
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	pages := readPages(t)
	for name, p := range pages {
		for _, l := range p.links {
			if _, err := fs.Stat(repository, l.file); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, l.file)
			} else if l.anchor != "" && !pages[l.file].anchors[l.anchor] {
				t.Errorf("%s links to %s#%s, but that page has no such heading", name, l.file, l.anchor)
			}
		}
	}
}

func TestTheREADMELinksToEveryPage(t *testing.T) {
	pages := readPages(t)
	linked := map[string]bool{}
	for _, l := range pages["README.md"].links {
		linked[l.file] = true
	}
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !linked[name] {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}

type page struct {
	anchors map[string]bool
	links   []link // relative links and images
}

// A link's file is a path from the repository's root.
type link struct{ file, anchor string }

// readPages parses the Markdown files in the repository's root and under docs/.
func readPages(t *testing.T) map[string]page {
	t.Helper()
	names := assert.Must(fs.Glob(repository, "*.md"))
	assert.NoError(t, fs.WalkDir(repository, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	}))
	pages := map[string]page{}
	for _, name := range names {
		pages[name] = parsePage(t, name)
	}
	return pages
}

func parsePage(t *testing.T, name string) page {
	t.Helper()
	source := assert.Must(fs.ReadFile(repository, name))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	p := page{anchors: map[string]bool{}}
	for _, node := range descendants(document) {
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(node, source)
		case *ast.Link:
			p.addLink(t, name, node.Destination)
		case *ast.Image:
			p.addLink(t, name, node.Destination)
		}
	}
	return p
}

// addAnchor names a heading as GitHub does, which adds -1, -2 and so on to repeated headings.
func (p *page) addAnchor(heading *ast.Heading, source []byte) {
	var title []byte
	for _, node := range descendants(heading) {
		if words, ok := node.(*ast.Text); ok {
			title = append(title, words.Value(source)...)
		}
	}
	slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(title)), ""), " ", "-")
	anchor := slug
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", slug, n)
	}
	p.anchors[anchor] = true
}

func (p *page) addLink(t *testing.T, from string, destination []byte) {
	t.Helper()
	switch target, err := url.Parse(string(destination)); {
	case err != nil:
		t.Errorf("%s has a malformed link: %v", from, err)
	case target.IsAbs(): // other sites are not checked
	case target.Path == "":
		p.links = append(p.links, link{from, target.Fragment})
	default:
		p.links = append(p.links, link{path.Join(path.Dir(from), target.Path), target.Fragment})
	}
}

func descendants(parent ast.Node) (nodes []ast.Node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(append(nodes, child), descendants(child)...)
	}
	return nodes
}
