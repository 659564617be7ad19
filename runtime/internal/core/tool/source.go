package tool

import (
	"context"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Codes for a call to a source's tool that did not succeed.
const (
	// CodeNotSent says that the tool could not be reached, so trying again is safe.
	CodeNotSent = "not_sent"
	// CodeHeld says that the tool has changed, and waits for an admin's approval.
	CodeHeld = "tool_held"
	// CodeToolError says that the tool ran, and reported a failure.
	CodeToolError = "tool_error"
)

// Source holds tools that differ by tenant, and come and go. List and Find never
// show them. Each error for a name that it lacks has CodeUnknownTool.
type Source interface {
	// Describe returns a tool that the author may know of, which cannot be called.
	Describe(ctx context.Context, author access.Caller, name string) (*Tool, error)
	// Open returns a tool for this one call, if its caller may use it.
	Open(ctx context.Context, call *Call, name string) (*Tool, error)
}

type source struct {
	Source

	prefix   string
	exposure Exposure
}

// AddSource gives a source the names that start with prefix. It can never be public.
func (r *Registry) AddSource(prefix string, exposure Exposure, tools Source) {
	if _, public := exposure[Public]; public {
		panic("the tools named " + prefix + "… cannot be public")
	}
	r.sources = append(r.sources, source{tools, prefix, exposure})
}

// Resolve is Find for one call, which also asks the sources.
func (r *Registry) Resolve(ctx context.Context, call *Call, name string) (Offer, error) {
	offer, err := r.Find(call.Surface, call.Scopes, name)
	if err == nil {
		return offer, nil
	}
	for _, s := range r.sources {
		if strings.HasPrefix(name, s.prefix) && s.exposure.allows(call.Surface, call.Scopes) {
			offer.tool, err = s.Open(ctx, call, name)
			break
		}
	}
	return offer, err
}

// Describe returns a tool that a source has on the surface, for the author of something that will call it.
func (r *Registry) Describe(ctx context.Context, surface Surface, author access.Caller, name string) (Offer, error) {
	for _, s := range r.sources {
		if _, offered := s.exposure[surface]; offered && strings.HasPrefix(name, s.prefix) {
			found, err := s.Describe(ctx, author, name)
			return Offer{tool: found}, err
		}
	}
	return Offer{}, Unknown(name)
}
