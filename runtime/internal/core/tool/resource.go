package tool

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Resources is a family of documents that MCP clients read by URI. Their
// version is the caller's SkillsVersion.
type Resources struct {
	// Scheme starts every URI of the family, as in "skill://".
	Scheme    string
	Exposure  Exposure
	Templates []Resource

	// List returns one page, and the cursor of the next or nothing.
	List func(ctx context.Context, caller access.Caller, cursor string) (page []Resource, next string, err error)
	// Read returns a NotFound fault for a URI that names nothing.
	Read func(ctx context.Context, caller access.Caller, uri string) (Contents, error)
}

// OpenTo reports whether a holder of the scopes may use the family on the surface.
func (r Resources) OpenTo(surface Surface, held access.Scopes) bool {
	return r.Exposure.allows(surface, held)
}

// Resource describes a document or, with a URI template, a pattern of them.
type Resource struct {
	URI         string `json:"uri,omitempty"`
	URITemplate string `json:"uriTemplate,omitempty"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mimeType,omitempty"`
}

// Contents is a document: text, or else bytes.
type Contents struct {
	URI      string  `json:"uri"`
	MIMEType string  `json:"mimeType,omitempty"`
	Text     *string `json:"text,omitzero"`
	Blob     []byte  `json:"blob,omitzero"`
}
