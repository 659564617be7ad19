package cost

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// MaxPatternBytes limits the length of one pattern.
const MaxPatternBytes = 16 << 10

// ErrLargePatterns tells an author that merely compiling their patterns exceeded the Meter's limits.
var ErrLargePatterns = fmt.Errorf("the patterns are too large: one may have %d KiB, and all together about 150,000 characters with their repeats written out", MaxPatternBytes>>10)

// Estimated costs of parsing and compiling a pattern.
const (
	bytesPerCharacter    = 150
	bytesPerInstruction  = 200
	bytesPerUnicodeClass = 16 << 10 // \pL lists hundreds of ranges
	stepsPerFoldedRange  = 500_000  // to ignore case, the parser visits each character of a range
)

var (
	ignoresCase   = regexp.MustCompile(`\(\?[a-zA-Z-]*i`)
	nonASCIIRange = regexp.MustCompile(`-(\\x\{|[^[:ascii:]])`)
)

// A Pattern is a regular expression whose matching is counted by a Meter.
//
// Package regexp/syntax compiles the pattern, but this type runs it. A match in package regexp cannot
// be interrupted, and may cost the text's length times the pattern's size. A limit on that product
// would reject ordinary patterns such as ^.{0,1000}$, which have few instructions active at once.
type Pattern struct {
	meter   *Meter
	source  string
	program *syntax.Prog

	// Buffers for MatchString. current and next hold the instructions to run at this character and
	// the next. Instruction i has already run at this character if lastRun[i] equals round.
	current, next []uint32
	lastRun       []int
	round         int
}

// Compile compiles a pattern in RE2 syntax. It charges the meter for each stage before starting that stage.
func (m *Meter) Compile(source string) (*Pattern, error) {
	if cached := m.patterns[source]; cached != nil {
		return cached, nil
	}
	if !m.chargeForParsing(source) {
		return nil, m.Err()
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if !m.Allocate(countInstructions(parsed) * bytesPerInstruction) {
		return nil, m.Err()
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	pattern := &Pattern{meter: m, source: source, program: program, lastRun: make([]int, len(program.Inst))}
	m.patterns[source] = pattern
	return pattern, nil
}

func (m *Meter) chargeForParsing(source string) bool {
	if len(source) > MaxPatternBytes {
		return m.Spend(MaxSteps + 1) // parts of the parser take quadratic time
	}
	if ignoresCase.MatchString(source) {
		m.Spend(len(nonASCIIRange.FindAllStringIndex(source, -1)) * stepsPerFoldedRange)
	}
	classes := strings.Count(source, `\p`) + strings.Count(source, `\P`)
	return m.Allocate(len(source)*bytesPerCharacter + classes*bytesPerUnicodeClass)
}

// countInstructions estimates the size of a pattern's program, with its repeats expanded.
func countInstructions(re *syntax.Regexp) (count int) {
	for _, sub := range re.Sub {
		count += countInstructions(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpRepeat:
		copies := max(re.Min, re.Max, 1)
		return count*copies + copies - re.Min // each optional copy has a branch
	case syntax.OpAlternate:
		return count + len(re.Sub)
	case syntax.OpCapture, syntax.OpStar:
		return count + 2
	default:
		return count + 1
	}
}

func (p *Pattern) String() string { return p.source }

// MatchString reports whether the pattern matches anywhere in text. It also returns false if the
// meter has stopped, so check Meter.Err before trusting a false result.
func (p *Pattern) MatchString(text string) bool {
	const boundary = -1 // the rune that package syntax uses for the start and the end of the text
	start := uint32(p.program.Start)
	anchored := p.program.StartCond()&syntax.EmptyBeginText != 0
	p.current, p.next = append(p.current[:0], start), p.next[:0]
	for before := rune(boundary); len(p.current) > 0 && p.meter.Spend(1); {
		char, width := utf8.DecodeRuneInString(text)
		if width == 0 {
			char = boundary
		}
		if matched := p.advance(before, char); matched || char == boundary {
			return matched
		}
		before, text = char, text[width:]
		if p.current, p.next = p.next, p.current; !anchored {
			p.current = append(p.current, start)
		}
	}
	return false
}

// advance runs the instructions in p.current at the position between before and char. Each one that
// consumes char adds its successor to p.next.
func (p *Pattern) advance(before, char rune) (matched bool) {
	p.round++
	for len(p.current) > 0 {
		last := len(p.current) - 1
		pc := p.current[last]
		if p.current = p.current[:last]; p.lastRun[pc] == p.round {
			continue
		}
		p.lastRun[pc] = p.round
		p.meter.steps++
		switch instruction := &p.program.Inst[pc]; instruction.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstAlt, syntax.InstAltMatch:
			p.current = append(p.current, instruction.Out, instruction.Arg)
		case syntax.InstNop, syntax.InstCapture:
			p.current = append(p.current, instruction.Out)
		case syntax.InstEmptyWidth:
			if instruction.MatchEmptyWidth(before, char) {
				p.current = append(p.current, instruction.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if instruction.MatchRune(char) {
				p.next = append(p.next, instruction.Out)
			}
		}
	}
	return false
}
