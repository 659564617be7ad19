package websearch

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const (
	maxTitleBytes   = 300
	maxSnippetBytes = 1500
	maxURLBytes     = 2048

	// A shorter password would also match ordinary words.
	minSecretLength = 8
)

// clean keeps the first count results that are distinct web pages, as bounded
// plain text. A result that repeats a secret is left out.
func clean(results []Result, count int, secrets []string) []Result {
	var kept []Result
	for _, r := range results {
		if len(kept) == count {
			break
		}
		if !isWebURL(r.URL) || slices.ContainsFunc(kept, func(k Result) bool { return k.URL == r.URL }) {
			continue
		}
		title, snippet := plain(r.Title), plain(r.Snippet)
		whole := title + " " + r.URL + " " + snippet
		if slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= minSecretLength && strings.Contains(whole, s) }) {
			continue
		}
		kept = append(kept, Result{Title: shorten(title, maxTitleBytes), URL: r.URL, Snippet: shorten(snippet, maxSnippetBytes)})
	}
	return kept
}

func isWebURL(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" && parsed.User == nil &&
		len(address) <= maxURLBytes && text.CheckLine("", address, maxURLBytes) == nil
}

// plain turns HTML into one line of text. What only looks like a tag, as in
// Vec<String>, stays.
func plain(markup string) string {
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(markup))
	for hidden := false; ; {
		kind := tokens.Next()
		raw := string(tokens.Raw())
		switch kind {
		case html.ErrorToken: // the end; raw is a "<" that opened nothing
			return strings.Join(strings.Fields(strings.Map(visible, out.String()+raw)), " ")
		case html.TextToken:
			if !hidden {
				out.Write(tokens.Text())
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			tag := atom.Lookup(name)
			if hidden = kind == html.StartTagToken && (tag == atom.Script || tag == atom.Style); !hidden {
				tokens.NextIsNotRawText()
			}
			switch tag {
			case 0:
				out.WriteString(raw)
			case atom.A, atom.B, atom.Code, atom.Em, atom.I, atom.Mark, atom.Span, atom.Strong, atom.Sub, atom.Sup, atom.U:
			default:
				out.WriteByte(' ')
			}
		}
	}
}

// visible drops what could steer a terminal, or tell a model what a person cannot see.
func visible(r rune) rune {
	const firstTag, lastTag = 0xE0000, 0xE007F
	if (unicode.IsControl(r) && !unicode.IsSpace(r)) || unicode.Is(unicode.Bidi_Control, r) || (r >= firstTag && r <= lastTag) {
		return -1
	}
	return r
}

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return text.Clip(s, limit) + "…"
}
