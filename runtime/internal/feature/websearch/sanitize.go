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

	// Shorter secrets are not searched for in results, because they would match ordinary words.
	minSecretLength = 8
)

// sanitize returns the first count results with distinct web URLs, as truncated plain text. It
// drops any result that contains one of the secrets.
func sanitize(results []Result, count int, secrets []string) []Result {
	var kept []Result
	for _, r := range results {
		if len(kept) == count {
			break
		}
		if !isWebURL(r.URL) || slices.ContainsFunc(kept, func(k Result) bool { return k.URL == r.URL }) {
			continue
		}
		title, snippet := htmlToText(r.Title), htmlToText(r.Snippet)
		allText := title + " " + r.URL + " " + snippet
		if slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= minSecretLength && strings.Contains(allText, s) }) {
			continue
		}
		kept = append(kept, Result{Title: truncate(title, maxTitleBytes), URL: r.URL, Snippet: truncate(snippet, maxSnippetBytes)})
	}
	return kept
}

func isWebURL(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" && parsed.User == nil &&
		len(address) <= maxURLBytes && text.CheckLine("", address, maxURLBytes) == nil
}

// htmlToText converts HTML to one line of text. It keeps unknown tags, such as the one in Vec<String>.
func htmlToText(markup string) string {
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(markup))
	for hidden := false; ; {
		kind := tokens.Next()
		raw := string(tokens.Raw())
		switch kind {
		case html.ErrorToken: // end of input; raw holds any unclosed "<…"
			return strings.Join(strings.Fields(strings.Map(dropInvisible, out.String()+raw)), " ")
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

// dropInvisible removes characters that could control a terminal, or hide text that a model would read.
func dropInvisible(r rune) rune {
	const firstTag, lastTag = 0xE0000, 0xE007F
	if (unicode.IsControl(r) && !unicode.IsSpace(r)) || unicode.Is(unicode.Bidi_Control, r) || (r >= firstTag && r <= lastTag) {
		return -1
	}
	return r
}

func truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return text.Truncate(s, limit) + "…"
}
