// Package tool is the registry of what models and workflows can call. A tool
// says on which surfaces it is offered and with what scope; saying nothing
// means nowhere. Listing and calling ask the same function, so a hidden tool or
// action cannot be reached by naming it. A tool also says what it does with its
// caller's personal data; one that says nothing is not told who is calling.
package tool

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Surface is a place from which tools are called.
type Surface string

// The surfaces.
const (
	// Public is the public MCP endpoint.
	Public Surface = "public"
	// Workspace is the MCP endpoint that manages a workspace.
	Workspace Surface = "workspace"
	// Workflow is a tool node of a workflow run.
	Workflow Surface = "workflow"
	// Bridge is an agent's turn, whether its model calls through /mcp/bridge or an HTTP provider.
	Bridge Surface = "bridge"
	// Relay is what an agent reaches through mcp_tool_call.
	Relay Surface = "relay"
)

// MaxTurnResultBytes keeps one result from filling the context of a turn's model.
const MaxTurnResultBytes = 256 << 10

// Exposure gives the scope that a caller needs on each surface. A surface that
// is not listed does not have the tool.
type Exposure map[Surface]access.Scopes

func (e Exposure) allows(surface Surface, held access.Scopes) bool {
	needed, offered := e[surface]
	return offered && needed != 0 && held.Has(needed)
}

// Spec describes a tool.
type Spec struct {
	Name        string
	Title       string
	Description string // written for a model

	// Exposure, ReadOnly and Personal apply to a tool without Actions.
	Exposure Exposure
	ReadOnly bool
	Personal Personal
	// Actions are the values of the tool's "action" argument, each exposed by itself.
	Actions []Action

	Destructive bool // a change may lose what was there
	OpenWorld   bool // it reaches beyond this instance
}

// Action is one of the things that a tool with an "action" argument does.
type Action struct {
	Name        string
	Description string
	Exposure    Exposure
	ReadOnly    bool
	Personal    Personal
	// Arguments are those that no other action takes. They are described only where it is offered.
	Arguments []string
}

// Result is a tool's answer.
type Result struct {
	// Structured is a JSON object. Clients get it twice, as structured content
	// and as text, since some show a model only one of the two.
	Structured jsontext.Value
	// Content, if set, is an array of MCP content blocks that replaces that text.
	Content jsontext.Value
}

// Handler runs a tool on its JSON arguments. It must return when ctx ends. The
// caller is shown a *fault.Error, and no other error.
type Handler func(ctx context.Context, call *Call, arguments jsontext.Value) (Result, error)

// Tool is a tool ready to be registered.
type Tool struct {
	Spec

	input, output *jsonschema.Schema
	handle        Handler
}

// New makes a tool whose schemas come from the struct types In and Out. A field
// is described by its `jsonschema` tag and required unless it is omitempty or
// omitzero; `minimum`, `maximum`, `default` and `enum` tags on In are shown to
// models, and left for run to apply.
func New[In, Out any](spec Spec, run func(context.Context, *Call, In) (Out, error)) *Tool {
	input := schemaFor(reflect.TypeFor[In]())
	handle := func(ctx context.Context, call *Call, arguments jsontext.Value) (Result, error) {
		var in In
		err := text.UnmarshalJSON(arguments, &in, argumentOptions)
		if err == nil && !spec.ReadOnly {
			err = checkRequired(arguments, input.Required)
		}
		if err != nil {
			return Result{}, fault.Invalid("%v; %s takes %s", err, spec.Name, strings.Join(input.PropertyOrder, ", "))
		}
		out, err := run(ctx, call, in)
		if err != nil {
			return Result{}, err
		}
		structured, err := json.Marshal(&out)
		return Result{Structured: structured}, err
	}
	return &Tool{Spec: spec, input: input, output: schemaFor(reflect.TypeFor[Out]()), handle: handle}
}

// checkRequired keeps a forgotten argument from passing as an empty one, which
// a tool that writes would store. One that only reads can say more itself.
func checkRequired(arguments jsontext.Value, required []string) error {
	var given map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &given); err != nil {
		return err
	}
	for _, name := range required {
		if value, ok := given[name]; !ok || value.Kind() == 'n' {
			return fmt.Errorf("%q is missing", name)
		}
	}
	return nil
}

// NewRaw makes a tool that has no Go types, and checks its own arguments.
func NewRaw(spec Spec, input *jsonschema.Schema, handle Handler) *Tool {
	return &Tool{Spec: spec, input: input, handle: handle}
}

var argumentOptions = json.JoinOptions(
	json.RejectUnknownMembers(true),
	// To JSON Schema, and so to clients, 6.0 is an integer.
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, whole *int) error {
		var number float64
		if err := json.UnmarshalDecode(decoder, &number); err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
			return &json.SemanticError{GoType: reflect.TypeFor[int](), JSONPointer: decoder.StackPointer()}
		}
		*whole = int(number)
		return nil
	})),
)
