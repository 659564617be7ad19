package graph

import (
	"strconv"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// A numberSlot is the place of a value that has matched a subschema of type "number".
type numberSlot struct {
	container any    // the array or the object that holds the value
	key       string // the value's index or name
}

// convertToDouble makes the value a double, so that CEL does the same arithmetic on a
// price of 10 as on a price of 10.5.
func (s numberSlot) convertToDouble() {
	switch container := s.container.(type) {
	case []any:
		i, _ := strconv.Atoi(s.key) // the validator wrote it
		container[i] = asDouble(container[i])
	case map[string]any:
		container[s.key] = asDouble(container[s.key])
	}
}

func asDouble(value any) any {
	switch value := value.(type) {
	case int64:
		if int64(float64(value)) == value { // unless that would lose digits, as in a long id
			return expression.FormatDouble(float64(value))
		}
	case float64:
		return expression.FormatDouble(value)
	}
	return value
}
