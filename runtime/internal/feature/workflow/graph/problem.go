package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// CodeInvalid is the code of the error for a definition with problems.
const CodeInvalid = "invalid_workflow"

const (
	maxProblems   = 100
	maxPlaceBytes = 200
	// maxChoices bounds the search for what an author meant.
	maxChoices = 500
)

// Problem is one thing that is wrong with a definition.
type Problem struct {
	Place   string `json:"place" jsonschema:"Where it is, as in nodes[2].arguments.query."`
	Line    int    `json:"line,omitzero" jsonschema:"Its line, if the definition was sent as text."`
	Node    string `json:"node,omitempty" jsonschema:"The id of the node that it is in."`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (p Problem) String() string {
	place := p.Place
	if p.Node != "" {
		place += " (" + p.Node + ")"
	}
	if p.Line != 0 {
		place = fmt.Sprintf("line %d: %s", p.Line, place)
	}
	return place + ": " + p.Message + "; " + p.Fix
}

// Problems is all that is wrong with a definition.
type Problems []Problem

// Err lists the problems in an error, one to a line. It is nil if there are none.
func (list Problems) Err() error {
	if len(list) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, problem := range list {
		lines.WriteString("\n- " + problem.String())
	}
	return fault.New(fault.KindInvalid, CodeInvalid, "the definition is not valid:%s", lines.String())
}

func (list *Problems) add(place, message, fix string) { list.addIn("", place, message, fix) }

func (list *Problems) addAt(node *Node, field, message, fix string) {
	list.addIn(node.ID, join(node.place, field), message, fix)
}

func (list *Problems) addIn(nodeID, place, message, fix string) {
	if list.full() {
		return
	}
	place = cmp.Or(text.Clip(place, maxPlaceBytes), "definition") // a field may have an empty name
	problem := Problem{Place: place, Node: text.Clip(nodeID, 64), Message: text.Clip(message, 500), Fix: text.Clip(fix, 500)}
	if !slices.Contains(*list, problem) {
		*list = append(*list, problem)
	}
}

func (list Problems) full() bool { return len(list) >= maxProblems }

// reported keeps a field that is missing or mistyped from being faulted again for being empty.
func (list Problems) reported(node *Node, field string) bool {
	return slices.ContainsFunc(list, func(p Problem) bool { return p.Place == join(node.place, field) })
}

func join(place, field string) string {
	if place == "" || field == "" {
		return place + field
	}
	return place + "." + field
}

// placeBelow follows a path from a place, for as far as a problem would show it.
func placeBelow(place string, path []string) string {
	for _, name := range path {
		if len(place) < maxPlaceBytes {
			place += "." + text.Clip(name, maxPlaceBytes)
		}
	}
	return place
}

// choose tells an author what to write in place of an unknown name.
func choose(typed string, known []string) string {
	if len(known) == 0 {
		return "remove it"
	}
	typed, known = strings.ToLower(text.Clip(typed, 64)), known[:min(len(known), maxChoices)]
	nearest, least := "", 1+min(2, len(typed)/2)
	for _, name := range known {
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(text.Clip(name, 64))); distance < least {
			nearest, least = name, distance
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of: " + strings.Join(known, ", ")
}
