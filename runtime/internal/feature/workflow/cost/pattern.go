package cost

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// MaxPatternBytes is the length of the longest pattern.
const MaxPatternBytes = 16 << 10

// ErrLargePatterns is for an author whose patterns used up a Meter before any was run.
var ErrLargePatterns = fmt.Errorf("the patterns are too large: one may have %d KiB, and all together about 150,000 characters with their repeats written out", MaxPatternBytes>>10)

// What it takes to parse and compile a pattern.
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
// Package regexp parses and compiles it, but does not run it. A match there
// cannot be stopped, and takes up to the text's length times the pattern's size.
// Refusing by that product would refuse ordinary patterns such as ^.{0,1000}$,
// which use only a few of their instructions at a time.
type Pattern struct {
	meter   *Meter
	source  string
	program *syntax.Prog

	// Buffers for MatchString. An instruction has been run at the present
	// character if its entry in lastRun equals round.
	current, next []uint32
	lastRun       []int
	round         int
}

// Compile reads a pattern in RE2's syntax. It counts the cost of each stage before that stage begins.
func (m *Meter) Compile(source string) (*Pattern, error) {
	if known := m.patterns[source]; known != nil {
		return known, nil
	}
	if !m.mayParse(source) {
		return nil, m.Err()
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if !m.Allocate(instructions(parsed) * bytesPerInstruction) {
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

func (m *Meter) mayParse(source string) bool {
	if len(source) > MaxPatternBytes {
		return m.Spend(MaxSteps + 1) // parts of the parser take quadratic time
	}
	if ignoresCase.MatchString(source) {
		m.Spend(len(nonASCIIRange.FindAllStringIndex(source, -1)) * stepsPerFoldedRange)
	}
	classes := strings.Count(source, `\p`) + strings.Count(source, `\P`)
	return m.Allocate(len(source)*bytesPerCharacter + classes*bytesPerUnicodeClass)
}

// instructions estimates the size of a pattern with its repeats written out.
func instructions(part *syntax.Regexp) (count int) {
	for _, sub := range part.Sub {
		count += instructions(sub)
	}
	switch part.Op {
	case syntax.OpLiteral:
		return len(part.Rune)
	case syntax.OpRepeat:
		copies := max(part.Min, part.Max, 1)
		return count*copies + copies - part.Min // each optional copy has a branch
	case syntax.OpAlternate:
		return count + len(part.Sub)
	case syntax.OpCapture, syntax.OpStar:
		return count + 2
	default:
		return count + 1
	}
}

func (p *Pattern) String() string { return p.source }

// MatchString reports whether the pattern matches somewhere in text. It gives
// false once the meter has stopped, so ask the meter before trusting that.
func (p *Pattern) MatchString(text string) bool {
	const edge = -1 // what package syntax takes for the start or the end of the text
	start := uint32(p.program.Start)
	anchored := p.program.StartCond()&syntax.EmptyBeginText != 0
	p.current, p.next = append(p.current[:0], start), p.next[:0]
	for before := rune(edge); len(p.current) > 0 && p.meter.Spend(1); {
		char, width := utf8.DecodeRuneInString(text)
		if width == 0 {
			char = edge
		}
		if matched := p.advance(before, char); matched || char == edge {
			return matched
		}
		before, text = char, text[width:]
		if p.current, p.next = p.next, p.current; !anchored {
			p.current = append(p.current, start)
		}
	}
	return false
}

// advance runs the current instructions between two characters, and leaves in
// next those that follow once char is read.
func (p *Pattern) advance(before, char rune) (matched bool) {
	p.round++
	for len(p.current) > 0 {
		last := len(p.current) - 1
		at := p.current[last]
		if p.current = p.current[:last]; p.lastRun[at] == p.round {
			continue
		}
		p.lastRun[at] = p.round
		p.meter.steps++
		switch instruction := &p.program.Inst[at]; instruction.Op {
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
