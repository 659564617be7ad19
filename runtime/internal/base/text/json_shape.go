package text

// JSONShape measures the size and depth of JSON one byte at a time, without decoding it.
type JSONShape struct {
	// Values estimates the number of names and values, by counting the punctuation before each.
	Values int
	// Depth is the deepest nesting so far.
	Depth int

	currentDepth      int
	inString, escaped bool
}

// MeasureJSON measures a complete JSON value.
func MeasureJSON(value []byte) (shape JSONShape) {
	for _, b := range value {
		shape.Add(b)
	}
	return shape
}

// Add measures the next byte.
func (s *JSONShape) Add(b byte) {
	switch {
	case b == '\n': // never inside a JSON string, so this ends a stray quote in an SSE comment
		s.inString, s.escaped = false, false
	case s.escaped:
		s.escaped = false
	case b == '"':
		s.inString = !s.inString
	case s.inString:
		s.escaped = b == '\\'
	case b == '{', b == '[':
		s.Values++
		s.currentDepth++
		s.Depth = max(s.Depth, s.currentDepth)
	case b == '}', b == ']':
		s.currentDepth = max(s.currentDepth-1, 0)
	case b == ',', b == ':':
		s.Values++
	}
}
