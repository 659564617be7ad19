// Package graph parses and checks workflow definitions. A graph that Check accepts has exactly one
// start node and no cycles, and every path through it ends. A run follows a single path, so it
// executes each node at most once.
package graph

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// Limits on a definition.
const (
	MaxBytes = 256 << 10
	MaxNodes = 100
	MaxDepth = 32
	// MaxCELBytes limits all the expressions together, which bounds the time that Check takes.
	MaxCELBytes = 32 << 10
)

// Graph is a workflow's definition.
type Graph struct {
	Name        string
	Description string
	Nodes       []*Node
	Edges       []Edge

	// Source is the text as its author wrote it; Load leaves it empty. JSON is the same definition as compact JSON.
	Source string
	JSON   jsontext.Value

	input jsontext.Value // a JSON Schema, or nil
}

// Node is one step. Which fields it has depends on its Type; see Types.
type Node struct {
	ID   string
	Type Type

	// Expression is a condition's CEL.
	Expression string
	// Template is an end node's output, a transform's value, a tool's arguments, or the message to
	// an agent or an approver.
	Template jsontext.Value

	Tool       string
	Agent      string
	Personal   bool
	Retries    int
	TimeoutSec int

	Deciders     Deciders
	ExpiresHours int

	place string // where the node is in the definition, such as "nodes[2]"
}

// Deciders says who may decide an approval.
type Deciders struct {
	Approvers []string    `json:"approvers,omitempty"`
	Role      access.Role `json:"role,omitempty"`
	AllowSelf bool        `json:"allow_self,omitzero"`
}

func (d Deciders) String() string {
	who := strings.Join(d.Approvers, ", ")
	switch {
	case d.Role == "":
		return who
	case who == "":
		return "any " + string(d.Role)
	default:
		return who + " or any " + string(d.Role)
	}
}

// Edge leads from one node to the next. When names the branch, if From is a condition or an approval.
type Edge struct {
	From, To, When string

	place string
}

// The values of Edge.When.
const (
	True     = "true"
	False    = "false"
	Approved = "approved"
	Rejected = "rejected"
)

// Node returns the node with the id, or nil.
func (g *Graph) Node(id string) *Node {
	for _, node := range g.Nodes {
		if node.ID == id {
			return node
		}
	}
	return nil
}

// Start returns the start node, or nil.
func (g *Graph) Start() *Node {
	for _, node := range g.Nodes {
		if node.Type == Start {
			return node
		}
	}
	return nil
}

// Next follows the edge that leaves a node on the given branch, and returns the node at its end, or nil.
// For a node that has no branches, when is empty.
func (g *Graph) Next(from *Node, when string) *Node {
	for _, edge := range g.Edges {
		if edge.From == from.ID && from.branch(edge) == when {
			return g.Node(edge.To)
		}
	}
	return nil
}

// branch returns the branch of n that an edge belongs to. After an approval, no label means "approved".
func (n *Node) branch(edge Edge) string {
	if n.Type == Approval {
		return cmp.Or(edge.When, Approved)
	}
	return edge.When
}

// IsCall reports whether the node calls a tool or an agent.
func (n *Node) IsCall() bool { return n.Type == Tool || n.Type == Agent }

// Callee names the tool or agent that the node calls, for use in messages.
func (n *Node) Callee() string {
	if n.Type == Agent {
		return strings.TrimSpace("the agent " + n.Agent)
	}
	return n.Tool
}

// Timeout is how long one attempt at a tool or agent node may take.
func (n *Node) Timeout() time.Duration { return time.Duration(n.TimeoutSec) * time.Second }

// Evaluate evaluates the node's expression or template. It returns nil for a node that has neither.
// The error is worded for the run's starter.
func (n *Node) Evaluate(ctx context.Context, variables expression.Variables) (jsontext.Value, error) {
	ctx, cancel := expression.WithDeadline(ctx)
	defer cancel()
	if n.Type == Transform {
		return expression.RenderKeepingDoubles(ctx, n.Template, variables)
	}
	if n.Type != Condition {
		return expression.Render(ctx, n.Template, variables)
	}
	compiled, err := expression.Compile(cost.NewMeter(ctx), n.Expression)
	if err != nil {
		return nil, err
	}
	value, err := compiled.Evaluate(ctx, variables)
	if err == nil && string(value) != True && string(value) != False {
		return nil, fmt.Errorf("the condition gave %.80s, not true or false", value)
	}
	return value, err
}
