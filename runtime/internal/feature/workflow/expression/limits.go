package expression

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// Limits on an expression and its values.
const (
	MaxLength     = 4096      // of an expression, in characters
	MaxValueBytes = 256 << 10 // of a result, as JSON
	MaxDepth      = 48        // of a result

	maxCost     = 1_000_000
	maxElements = 500_000 // in any intermediate value; ten bytes of text count as one

	bytesPerElement = 16 // estimated memory for one element of a list
)

var errTooCostly = errors.New("the expression is over its cost limit; work on less data, or avoid loops within loops and long repeats in patterns")

// WithDeadline sets the time limit that all the expressions of one step share.
func WithDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, 5*time.Second, errTooCostly)
}

func limitOptions(meter *cost.Meter) []cel.ProgramOption {
	sizes := types.NewSizeCalculator(types.SizeCalculatorMaxDepth(2*MaxDepth), types.SizeCalculatorMaxTraversal(maxElements))
	return []cel.ProgramOption{
		cel.CostLimit(maxCost), cel.InterruptCheckFrequency(1),
		cel.MemoryTracking(types.MemoryTrackerSizeCalculator(sizes)), cel.MemoryLimit(maxElements),
		cel.CostTracking(meteredCalls{meter}), meteredMatches(meter),
	}
}

// meteredCalls charges the meter for the strings and lists that the functions listed in CallCost build.
// CEL's own limits miss these: CEL limits each value but not their sum, and charges almost nothing for some
// functions and for dynamically typed calls. Once the meter has stopped, meteredCalls also aborts
// the expression after the next call, whereas CEL checks the context only in loops.
type meteredCalls struct{ meter *cost.Meter }

// CallCost returns nil to keep CEL's usual cost, or a cost above the limit to abort the expression.
func (c meteredCalls) CallCost(function, _ string, _ []ref.Val, result ref.Val) *uint64 {
	size := 0
	switch function {
	case operators.Add, overloads.TypeConvertString, overloads.TypeConvertBytes, "format":
		size = textBytes(result)
	case "flatten", "slice":
		if list, ok := result.(traits.Lister); ok {
			size = int(list.Size().(types.Int)) * bytesPerElement
		}
	}
	if c.meter.Allocate(2 * size) { // doubled, since the heap may grow that much between collections
		return nil
	}
	return new(uint64(maxCost + 1))
}

// meteredMatches replaces CEL's matches function with one that charges the meter. The built-in one
// cannot be interrupted, and finds out that a pattern is too large only by compiling all of it.
func meteredMatches(meter *cost.Meter) cel.ProgramOption {
	matches := func(args ...ref.Val) ref.Val {
		text, isText := args[0].(types.String)
		source, isPattern := args[1].(types.String)
		if !isText || !isPattern {
			return types.NewErr("no such overload: matches takes two strings")
		}
		pattern, err := meter.Compile(string(source))
		if err != nil {
			return types.WrapErr(err)
		}
		return types.Bool(pattern.MatchString(string(text)))
	}
	return cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() == overloads.Matches {
			return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), matches), nil
		}
		return step, nil
	})
}

// checkPatterns compiles an expression's literal patterns, so that a bad one is reported before any run.
func checkPatterns(meter *cost.Meter, checked *ast.AST) error {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked), ast.FunctionMatcher(overloads.Matches)) {
		args := call.AsCall().Args()
		source, ok := args[len(args)-1].AsLiteral().(types.String)
		if !ok {
			continue
		}
		if _, err := meter.Compile(string(source)); errors.Is(err, cost.ErrExceeded) {
			return cost.ErrLargePatterns
		} else if err != nil {
			return err
		}
	}
	return nil
}

// withArgumentCheck redefines a CEL function to fail before it starts unless fits accepts its
// arguments. CEL charges for a call only when it returns. That is too late for a function whose
// work or result can be many times the size of its arguments.
func withArgumentCheck(base *cel.Env, name string, fits func(args []ref.Val) bool) cel.EnvOption {
	function := base.Functions()[name]
	bindings := must(function.Bindings())
	var guards []cel.FunctionOpt
	for _, overload := range function.OverloadDecls() {
		original := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == overload.ID() })]
		call := func(args ...ref.Val) ref.Val {
			switch {
			case len(args) == 1:
				return original.Unary(args[0])
			case !fits(args):
				return types.WrapErr(errTooCostly)
			case original.Binary != nil:
				return original.Binary(args[0], args[1])
			default:
				return original.Function(args...)
			}
		}
		guards = append(guards, cel.MemberOverload(overload.ID(), overload.ArgTypes(), overload.ResultType(), cel.FunctionBinding(call)))
	}
	return cel.Function(name, guards...)
}

func replaceFits(args []ref.Val) bool {
	return strings.Count(textOf(args[0]), textOf(args[1]))*len(textOf(args[2])) <= 4*MaxValueBytes
}

func joinFits(args []ref.Val) bool {
	return int(args[0].(traits.Sizer).Size().(types.Int))*len(textOf(args[1])) <= 4*MaxValueBytes
}

func scanFits(args []ref.Val) bool {
	return len(textOf(args[0]))*len(textOf(args[1])) <= 1000*MaxValueBytes
}

func splitFits(args []ref.Val) bool {
	return strings.Count(textOf(args[0]), textOf(args[1])) <= maxElements
}

func formatFits(args []ref.Val) bool { return formattedBytes(args[1]) <= cost.MaxBytes/4 }

// formattedBytes returns an upper bound on the length of CEL's format output for a value.
func formattedBytes(value ref.Val) (size int) {
	switch value := value.(type) {
	case types.Double:
		return 420 // 1e308 in full, with a hundred decimals
	case traits.Iterable:
		fields, isMap := value.(traits.Mapper)
		for items := value.Iterator(); items.HasNext() == types.True; {
			item := items.Next()
			if size += formattedBytes(item); isMap {
				size += formattedBytes(fields.Get(item))
			}
		}
		return size
	default:
		return 128 + 2*textBytes(value) // a number in binary, or text in hexadecimal
	}
}

// textBytes is the length of a string or of bytes, and 0 for any other value.
func textBytes(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value)
	case types.Bytes:
		return len(value)
	default:
		return 0
	}
}

// textOf returns a string argument. CEL must already have checked the argument's type.
func textOf(argument ref.Val) string { return string(argument.(types.String)) }
