package text

// Shape measures JSON as it arrives, without decoding it.
type Shape struct {
	// Values counts the punctuation that comes before each name and value.
	Values int
	// Depth is the deepest nesting so far.
	Depth int

	open              int
	inString, escaped bool
}

// ShapeOf measures a whole value.
func ShapeOf(value []byte) (shape Shape) {
	for _, b := range value {
		shape.Add(b)
	}
	return shape
}

// Add measures the next byte.
func (s *Shape) Add(b byte) {
	switch {
	case b == '\n': // no string holds one, so a stray quote in an event stream's comment ends here
		s.inString, s.escaped = false, false
	case s.escaped:
		s.escaped = false
	case b == '"':
		s.inString = !s.inString
	case s.inString:
		s.escaped = b == '\\'
	case b == '{', b == '[':
		s.Values++
		s.open++
		s.Depth = max(s.Depth, s.open)
	case b == '}', b == ']':
		s.open = max(s.open-1, 0)
	case b == ',', b == ':':
		s.Values++
	}
}
