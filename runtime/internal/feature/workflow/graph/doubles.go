package graph

import (
	"strconv"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// A numberSlot is the place of a value that has matched a subschema of type "number" or "integer".
type numberSlot struct {
	container any    // the array or the object that holds the value
	key       string // the value's index or name
	value     any    // as it was given
	integer   bool   // whether the subschema allows only integers
}

// convertToDoubles makes each "number" a double, so that CEL does the same arithmetic on a price of 10
// as on a price of 10.5. A value that must also be an "integer" stays as it was given.
func convertToDoubles(slots []numberSlot) {
	for _, s := range slots {
		s.set(asDouble(s.value))
	}
	for _, s := range slots {
		if s.integer {
			s.set(s.value)
		}
	}
}

func (s numberSlot) set(value any) {
	switch container := s.container.(type) {
	case []any:
		i, _ := strconv.Atoi(s.key) // the validator wrote it
		container[i] = value
	case map[string]any:
		container[s.key] = value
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
