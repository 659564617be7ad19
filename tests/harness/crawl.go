package harness

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

var linkPattern = regexp.MustCompile(`href="(/app/w/[^"#]*)`)

// Crawl follows links from the workspace's home page and returns the pages that it reaches. Of URLs
// that differ only in their query values, it visits the first.
func (v Visitor) Crawl() (pages []*Response) {
	v.tb.Helper()
	seen := map[string]bool{}
	for queue := []string{v.Base + "/"}; len(queue) > 0; queue = queue[1:] {
		address := assert.Must(url.Parse(queue[0]))
		key := fmt.Sprint(address.Path, slices.Sorted(maps.Keys(address.Query())))
		if seen[key] {
			continue
		}
		seen[key] = true
		page := v.Visit(queue[0]).OK()
		pages = append(pages, page)
		for _, match := range linkPattern.FindAllStringSubmatch(page.Body, -1) {
			queue = append(queue, html.UnescapeString(match[1]))
		}
	}
	return pages
}

// Announce sends the headers of a form POST with this Content-Length, but not its body.
func (v Visitor) Announce(action string, length int) *Response {
	v.tb.Helper()
	request := v.Request(http.MethodPost, action, nil)
	for _, cookie := range v.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	var headers strings.Builder
	_ = request.Header.Write(&headers) // a strings.Builder never fails
	return v.Wire(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n%s\r\n", action, request.Host, length, &headers))
}
