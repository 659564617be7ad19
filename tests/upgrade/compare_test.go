package upgrade

import (
	"slices"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/dewee-mcp/dewee/tests/harness"
)

// wantRows checks that every row that a release stored is still there. Both sets of rows come from
// backups, in which a secret is decrypted only if the encryption key still opens it.
func wantRows(t *testing.T, stored, now map[string][]map[string]any) {
	t.Helper()
	for table, rows := range stored {
		for _, row := range rows {
			if !slices.ContainsFunc(now[table], func(candidate map[string]any) bool { return keeps(candidate, row) }) {
				t.Errorf("%s has lost the row\n%v\nIt has\n%v", table, row, now[table])
			}
		}
	}
}

// wantAnswers checks that the API still returns everything that the release's API returned.
func (team *team) wantAnswers(t *testing.T, in *harness.Instance) {
	t.Helper()
	for path, said := range team.Answers {
		var now any
		if in.Operator().Get(path).OK().Decode(&now); !keeps(now, said) {
			t.Errorf("GET %s gave\n%v\nand now gives\n%v", path, said, now)
		}
	}
}

// keeps reports whether a JSON value has all that an older one had. It may have more.
func keeps(now, old any) bool {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			// Skip a workflow's effects. They are not stored: each build derives their text from the definition.
			if name != "effects" && !keeps(parsed(name, fields[name]), parsed(name, value)) {
				return false
			}
		}
		return true
	case []any:
		items, _ := now.([]any)
		return !slices.ContainsFunc(old, func(item any) bool {
			return !slices.ContainsFunc(items, func(candidate any) bool { return keeps(candidate, item) })
		})
	default:
		return now == old
	}
}

// parsed decodes a workflow's definition or source, since a migration may add fields to it.
func parsed(field string, value any) any {
	var workflow map[string]any
	if text, _ := value.(string); (field == "definition" || field == "source") && yaml.Unmarshal([]byte(text), &workflow) == nil && workflow != nil {
		return workflow
	}
	return value
}
