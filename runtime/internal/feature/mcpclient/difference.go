package mcpclient

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is shown as one value if it is too deep or too large, or if it changed in
// too many places or under too long a path. That bounds the work and the answer, and hides nothing.
const (
	maxDifferenceDepth     = 12
	maxDifferenceBytes     = 1 << 20
	maxDifferences         = 100
	maxDifferencePathBytes = 1000
)

// Difference is one place where a tool's definition has changed.
type Difference struct {
	Path     string         `json:"path" doc:"A JSON pointer, such as /description."`
	Approved jsontext.Value `json:"approved,omitzero" doc:"Absent for something new."`
	Offered  jsontext.Value `json:"offered,omitzero" doc:"Absent for something removed."`
}

// differences compares two values that are spelled canonically.
func differences(at jsontext.Pointer, depth int, approved, offered jsontext.Value) []Difference {
	if bytes.Equal(approved, offered) {
		return nil
	}
	whole := []Difference{{Path: string(at), Approved: approved, Offered: offered}}
	var before, after map[string]jsontext.Value
	if depth == maxDifferenceDepth || max(len(approved), len(offered)) > maxDifferenceBytes || approved.Kind() != '{' || offered.Kind() != '{' ||
		json.Unmarshal(approved, &before) != nil || json.Unmarshal(offered, &after) != nil {
		return whole
	}
	either := maps.Clone(before)
	maps.Copy(either, after)
	var found []Difference
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if bytes.Equal(before[name], after[name]) {
			continue
		}
		path := at.AppendToken(name)
		if len(path) > maxDifferencePathBytes {
			return whole
		}
		if found = append(found, differences(path, depth+1, before[name], after[name])...); len(found) > maxDifferences {
			return whole
		}
	}
	return found
}
