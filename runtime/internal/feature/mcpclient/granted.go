package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

const maxToolErrorBytes = 4 << 10

// Granted lists the tools that the caller's agent and user may call. It answers
// from what is stored, and asks only servers whose tools it cannot know otherwise.
func (s *Service) Granted(ctx context.Context, caller access.Caller, channel string) ([]Tool, error) {
	current, err := s.catalog(ctx, caller.TenantID)
	if err != nil {
		return nil, err
	}
	var usable []*entry
	for _, e := range current.servers {
		if _, granted := e.permit(caller); granted {
			usable = append(usable, e)
		}
	}
	if s.discover(ctx, caller.UserID, channel, usable...) {
		if current, err = s.catalog(ctx, caller.TenantID); err != nil {
			return nil, err
		}
	}
	var tools []Tool
	for _, e := range current.servers {
		permit, granted := e.permit(caller)
		if !granted || !e.Enabled {
			continue
		}
		for _, pin := range e.listedFor(caller.UserID, channel) {
			if permit.permits(pin.approved.Name) {
				tools = append(tools, e.showTool(pin))
			}
		}
	}
	return tools, nil
}

// listedFor leaves out what only another user's credentials were offered. That may
// be theirs alone, and words that they can choose must not reach this user's model.
func (e *entry) listedFor(userID, channel string) []*pin {
	var own connection.Listing
	if target, err := e.target(userID, channel); err == nil {
		own = e.service.pool.Listed(target.Key)
	}
	return slices.DeleteFunc(e.listed(), func(p *pin) bool {
		return p.seenByAnother(userID) && digestOf(own[p.approved.Name]) != p.approved.Digest
	})
}

// knownFor reports whether the stored tools answer for a user, without a connection of theirs.
func (e *entry) knownFor(userID string) bool {
	for _, p := range e.pins {
		if p.listed && p.seenByAnother(userID) {
			return false
		}
	}
	return len(e.pins) > 0
}

// discover asks the servers whose tools are not known for a user, and reports
// whether it waited for any. A server that keeps it waiting does so only once.
func (s *Service) discover(ctx context.Context, userID, channel string, servers ...*entry) (asked bool) {
	var waiting sync.WaitGroup
	for _, e := range servers {
		target, err := e.target(userID, channel)
		if err != nil || !e.Enabled || e.knownFor(userID) {
			continue
		}
		state, _ := s.pool.State(target.Key)
		if state == connection.Connecting {
			continue
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			e.read(context.WithoutCancel(ctx), s.pool.Use, userID, channel, time.Time{}) //nolint:errcheck // a call will meet it again
		}()
		if state == connection.Idle {
			asked = true
			waiting.Go(func() {
				select {
				case <-done:
				case <-ctx.Done():
				case <-time.After(discoveryWait):
				}
			})
		}
	}
	waiting.Wait()
	return asked
}

// Describe implements tool.Source. A workflow is checked before it has a caller,
// so grants count only for an author who cannot list the tools in the API. It asks
// no server, so a tool whose schema is not known to the author passes until it is called.
func (s *Service) Describe(ctx context.Context, author access.Caller, name string) (*tool.Tool, error) {
	current, err := s.catalog(ctx, author.TenantID)
	if err != nil {
		return nil, err
	}
	e := current.bySegment[segmentOf(name)]
	if e == nil {
		return nil, tool.Unknown(name)
	}
	known := e.registered[name]
	if !author.Scopes.HasAny(access.OperatorScopes) {
		if permit, granted := e.permit(author); !granted || (known != nil && !permit.permits(known.approved.Name)) {
			return nil, tool.Unknown(name)
		}
	}
	switch {
	case known == nil && len(e.pins) > 0:
		return nil, tool.Unknown(name)
	case known == nil, known.seenByAnother(author.UserID) && !author.Scopes.Has(access.OperatorAdmin):
		return external(tool.Spec{Name: name}, parseSchema(nil), nil), nil
	}
	return known.asTool(nil), nil
}

// Open implements tool.Source. A tool that is not granted looks like one that does not exist.
func (s *Service) Open(ctx context.Context, call *tool.Call, name string) (*tool.Tool, error) {
	current, err := s.catalog(ctx, call.TenantID)
	if err != nil {
		return nil, err
	}
	e := current.bySegment[segmentOf(name)]
	if e == nil {
		return nil, errNotGranted(name)
	}
	if _, granted := e.permit(call.Caller); granted && e.registered[name] == nil {
		// It may be new, or the server may never have been asked.
		if err := e.checkEnabled(); err != nil {
			return nil, err
		}
		if _, err := e.read(ctx, s.pool.Use, call.UserID, call.Channel, time.Time{}); err != nil {
			return nil, notSent(err)
		}
		if e, err = s.find(ctx, call.TenantID, e.ID); err != nil {
			return nil, err
		}
	}
	known := e.registered[name]
	switch permit, granted := e.permit(call.Caller); {
	case granted && known != nil && permit.awaitsAdmin(known.approved.Name):
		return nil, fault.New(fault.KindNotFound, tool.CodeUnknownTool,
			"%s is not granted for now, because a denial no longer fits the server's tools; an admin sees why with `dewee mcp grants %s`", name, e.Name)
	case !granted || known == nil || !permit.permits(known.approved.Name):
		return nil, errNotGranted(name)
	}
	return known.asTool(func(ctx context.Context, call *tool.Call, arguments jsontext.Value) (tool.Result, error) {
		result, sent, err := e.call(ctx, call.UserID, call.Channel, known.approved.Name, arguments)
		switch {
		case err != nil && !sent:
			return tool.Result{}, notSent(err)
		case err != nil:
			return tool.Result{}, err
		case result.IsError:
			return tool.Result{}, e.toolError(call, name, result)
		case result.Structured.Kind() != '{' && len(result.Structured) > 0:
			result.Structured = jsontext.Value(`{"result":` + string(result.Structured) + `}`)
		}
		return tool.Result{Structured: result.Structured, Content: result.Content}, nil
	}), nil
}

// notSent marks a server's failure as one after which it is safe to try again.
func notSent(err error) error {
	if told, ok := errors.AsType[*fault.Error](err); ok && told.Kind == fault.KindUnavailable {
		return fault.New(told.Kind, tool.CodeNotSent, "%s", told.Message)
	}
	return err
}

func errNotGranted(name string) error {
	return fault.New(fault.KindNotFound, tool.CodeUnknownTool, "%.100q is not a tool that is granted to this agent and user; an admin grants one with `dewee mcp grant`", name)
}

func (p *pin) asTool(handle tool.Handler) *tool.Tool {
	return external(tool.Spec{Name: p.registryName, Title: p.approved.Title, Description: p.approved.Description}, p.input(), handle)
}

// external never marks a tool as read-only: a dry run or a retry would then rest on the server's word.
func external(spec tool.Spec, input *jsonschema.Schema, handle tool.Handler) *tool.Tool {
	spec.Destructive, spec.OpenWorld = true, true
	spec.Personal = tool.ActsAsUser // it is called with the user's credentials
	return tool.NewRaw(spec, input, handle)
}

// toolError is the fault for a result with isError. Its words are kept in traces and runs, so they hold no secret.
func (e *entry) toolError(call *tool.Call, name string, result Result) error {
	target, err := e.target(call.UserID, call.Channel)
	if err != nil {
		return err
	}
	var blocks []struct {
		Text string `json:"text"`
	}
	var words []string
	if json.Unmarshal(result.Content, &blocks) == nil {
		for _, block := range blocks {
			words = append(words, block.Text)
		}
	}
	cause := cmp.Or(strings.TrimSpace(strings.Join(words, "\n")), string(result.Structured), "it did not say why")
	return fault.New(fault.KindInvalid, CodeToolError, "%s failed: %s", name, text.Clip(target.Masked(cause), maxToolErrorBytes))
}
