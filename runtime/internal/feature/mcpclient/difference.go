package mcpclient

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object past any of these limits is shown whole, as one difference. This bounds the work and
// the size of the response without hiding a change.
const (
	maxDifferenceDepth     = 12
	maxDifferenceBytes     = 1 << 20
	maxDifferences         = 100
	maxDifferencePathBytes = 1000
)

// Difference is one changed value in a tool's definition.
type Difference struct {
	Path     string         `json:"path" doc:"A JSON pointer, such as /description."`
	Approved jsontext.Value `json:"approved,omitzero" doc:"Absent for something new."`
	Offered  jsontext.Value `json:"offered,omitzero" doc:"Absent for something removed."`
}

// diffJSON compares two JSON values, which must be in canonical form.
func diffJSON(pointer jsontext.Pointer, depth int, approved, offered jsontext.Value) []Difference {
	if bytes.Equal(approved, offered) {
		return nil
	}
	whole := []Difference{{Path: string(pointer), Approved: approved, Offered: offered}}
	var before, after map[string]jsontext.Value
	if depth == maxDifferenceDepth || max(len(approved), len(offered)) > maxDifferenceBytes || approved.Kind() != '{' || offered.Kind() != '{' ||
		json.Unmarshal(approved, &before) != nil || json.Unmarshal(offered, &after) != nil {
		return whole
	}
	allMembers := maps.Clone(before)
	maps.Copy(allMembers, after)
	var diffs []Difference
	for _, name := range slices.Sorted(maps.Keys(allMembers)) {
		if bytes.Equal(before[name], after[name]) {
			continue
		}
		path := pointer.AppendToken(name)
		if len(path) > maxDifferencePathBytes {
			return whole
		}
		if diffs = append(diffs, diffJSON(path, depth+1, before[name], after[name])...); len(diffs) > maxDifferences {
			return whole
		}
	}
	return diffs
}
