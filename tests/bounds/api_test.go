package bounds

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// A route is an API route that takes a body, as the OpenAPI document describes it.
type route struct {
	method, path string

	MaxBody     int `json:"x-max-body-bytes"`
	RequestBody struct {
		Content map[string]struct{ Schema *schema }
	}
}

func (r route) String() string { return r.method + " " + r.path }

var parameter = regexp.MustCompile(`\{\w+\}`)

func (r route) target() string {
	return parameter.ReplaceAllString(strings.NewReplacer("{agent}", "default", "{channel}", "api").Replace(r.path), name)
}

func routesWithBodies(c harness.Client) (routes []route, all schemas) {
	var description struct {
		Paths      map[string]map[string]route
		Components struct{ Schemas schemas }
	}
	c.Get("/v1/openapi.json").OK().Decode(&description)
	for _, path := range slices.Sorted(maps.Keys(description.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(description.Paths[path])) {
			if r := description.Paths[path][method]; len(r.RequestBody.Content) > 0 {
				r.method, r.path = strings.ToUpper(method), path
				routes = append(routes, r)
			}
		}
	}
	return routes, description.Components.Schemas
}

func TestNoBodyWithinARoutesLimitAllocatesMuch(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(1, 2))
	routes, all := routesWithBodies(s.admin)
	if len(routes) < 40 {
		t.Fatalf("the API describes only %d routes with a body", len(routes))
	}
	for _, r := range routes {
		for contentType, content := range r.RequestBody.Content {
			var cases []worstCase
			switch contentType {
			case "application/json":
				cases = some(random, worstValues, 4)
				for _, place := range all.worst(content.Schema) {
					cases = append(cases, some(random, place, max(2, r.MaxBody>>23))...) // more where a body can be large
				}
			case "multipart/form-data":
				contentType, cases = multipartType, worstMultiparts(t, "", "file")
			default:
				cases = worstFiles(t)
			}
			for _, c := range cases {
				// Skip routes with no limit, which stream their bodies. Skip passphrases too, since
				// deriving a key from one uses much memory by design.
				if r.MaxBody > 0 && !strings.HasPrefix(c.name, "passphrase:") {
					s.bound(t, r.String()+", "+c.name, func() *harness.Response {
						return s.admin.With("Content-Type", contentType).Do(r.method, r.target(), c.make(r.MaxBody))
					})
				}
			}
		}
	}
}

func TestTheScopeIsCheckedBeforeTheBody(t *testing.T) {
	in := harness.Start(t, harness.Options{Layout: harness.Serve})
	viewer := in.Client().As(in.Operator().CreateKey("viewer@example.test", "operator.read").Secret)
	routes, _ := routesWithBodies(viewer)
	var read []string
	for _, r := range routes {
		if viewer.Do(r.method, r.target(), "{ not JSON").Status != http.StatusForbidden {
			read = append(read, r.String())
		}
	}
	assert.Equal(t, "the routes that read a viewer's body", strings.Join(read, ", "),
		"POST /v1/agents/{agent}/memory/search, POST /v1/skills/search, POST /v1/web/search, POST /v1/workflows/validate")
}

func TestTooManyValuesAreRefusedByName(t *testing.T) {
	s := newSite(t)
	body := `{"documents":` + arrayOf("{}", unlimited).make(15<<20) + "}"
	refusal := s.bound(t, "five million documents", func() *harness.Response { return s.admin.Post("/v1/agents/default/memory/import", body) })
	assert.Equal(t, "the refusal", refusal.Want(http.StatusRequestEntityTooLarge).Problem().Error, "the JSON holds more than 100000 values; send less at a time")
}

func TestLegalTextIsStoredHoweverItIsEscaped(t *testing.T) {
	const document = 4 << 20
	s := newSite(t)
	for letter, escape := range map[string]string{"é": `\u00e9`, "<": `\u003c`, "😀": `\ud83d\ude00`} {
		path := harness.DocumentPath("default", "escaped.md")
		body := `{"content":"` + strings.Repeat(escape, document/len(letter)) + `"}`
		s.bound(t, "a document of "+letter, func() *harness.Response { return s.admin.Do(http.MethodPut, path, body) }).OK()
		var stored harness.Document
		if s.admin.Get(path).OK().Decode(&stored); stored.Content != fill(letter, document) {
			t.Errorf("%s came back as %d bytes that start with %.20q", escape, len(stored.Content), stored.Content)
		}
	}

	content := `","content":"` + strings.Repeat(`\u00e9`, document/2) + `"}`
	batch := `{"documents":[{"path":"a` + content + `,{"path":"b` + content + `,{"path":"c` + content + `,{"path":"d` + content + `]}`
	s.bound(t, "an import of unknown length", func() *harness.Response {
		return s.admin.Post("/v1/agents/default/memory/import", io.MultiReader(strings.NewReader(batch)))
	}).OK()
}
