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

var link = regexp.MustCompile(`href="(/app/w/[^"#]*)`)

// Crawl returns the pages that links lead to from the workspace's first. Of those
// that differ only in the query's values, it takes one.
func (v Visitor) Crawl() (pages []*Response) {
	v.tb.Helper()
	seen := map[string]bool{}
	for queue := []string{v.Base + "/"}; len(queue) > 0; queue = queue[1:] {
		address := assert.Must(url.Parse(queue[0]))
		kind := fmt.Sprint(address.Path, slices.Sorted(maps.Keys(address.Query())))
		if seen[kind] {
			continue
		}
		seen[kind] = true
		page := v.Visit(queue[0]).OK()
		pages = append(pages, page)
		for _, match := range link.FindAllStringSubmatch(page.Body, -1) {
			queue = append(queue, html.UnescapeString(match[1]))
		}
	}
	return pages
}

// Announce sends the headers of a form of this length, and none of its body.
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
