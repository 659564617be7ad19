package expression

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// Limits.
const (
	MaxLength     = 4096      // of an expression, in characters
	MaxValueBytes = 256 << 10 // of a result, as JSON
	MaxDepth      = 48        // of a result

	maxCost     = 1_000_000
	maxElements = 500_000 // in any value on the way; ten bytes of text count as one

	bytesPerElement = 16 // of a list
)

var errTooCostly = errors.New("the expression is over its cost limit; work on less data, or avoid loops within loops and long repeats in patterns")

// WithDeadline gives the expressions of one step the time that they share.
func WithDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, 5*time.Second, errTooCostly)
}

func limits(meter *cost.Meter) []cel.ProgramOption {
	sizes := types.NewSizeCalculator(types.SizeCalculatorMaxDepth(2*MaxDepth), types.SizeCalculatorMaxTraversal(maxElements))
	return []cel.ProgramOption{
		cel.CostLimit(maxCost), cel.InterruptCheckFrequency(1),
		cel.MemoryTracking(types.MemoryTrackerSizeCalculator(sizes)), cel.MemoryLimit(maxElements),
		cel.CostTracking(meteredCalls{meter}), meteredMatches(meter),
	}
}

// meteredCalls ends an expression after any call once the meter has stopped; CEL
// itself looks at the context only in loops. It also counts the text and the lists
// that calls build. CEL limits each value alone, and charges next to nothing for
// some functions, or for a call whose types it did not know beforehand.
type meteredCalls struct{ meter *cost.Meter }

// CallCost returns nil to have CEL charge what it usually does.
func (c meteredCalls) CallCost(function, _ string, _ []ref.Val, result ref.Val) *uint64 {
	built := 0
	switch function {
	case operators.Add, overloads.TypeConvertString, overloads.TypeConvertBytes, "format":
		built = textBytes(result)
	case "flatten", "slice":
		if list, ok := result.(traits.Lister); ok {
			built = int(list.Size().(types.Int)) * bytesPerElement
		}
	}
	if c.meter.Allocate(2 * built) { // the collector lets as much again pile up as garbage
		return nil
	}
	return new(uint64(maxCost + 1))
}

// guarded makes a function look at its arguments before it starts. CEL charges
// for a call when it returns, which is too late for one whose work or result is
// many times the size of its arguments.
func guarded(base *cel.Env, name string, fits func(arguments []ref.Val) bool) cel.EnvOption {
	function := base.Functions()[name]
	bindings := must(function.Bindings())
	var guards []cel.FunctionOpt
	for _, overload := range function.OverloadDecls() {
		original := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == overload.ID() })]
		call := func(arguments ...ref.Val) ref.Val {
			switch {
			case len(arguments) == 1:
				return original.Unary(arguments[0])
			case !fits(arguments):
				return types.WrapErr(errTooCostly)
			case original.Binary != nil:
				return original.Binary(arguments[0], arguments[1])
			default:
				return original.Function(arguments...)
			}
		}
		guards = append(guards, cel.MemberOverload(overload.ID(), overload.ArgTypes(), overload.ResultType(), cel.FunctionBinding(call)))
	}
	return cel.Function(name, guards...)
}

func replaceFits(arguments []ref.Val) bool {
	return strings.Count(textOf(arguments[0]), textOf(arguments[1]))*len(textOf(arguments[2])) <= 4*MaxValueBytes
}

func joinFits(arguments []ref.Val) bool {
	return int(arguments[0].(traits.Sizer).Size().(types.Int))*len(textOf(arguments[1])) <= 4*MaxValueBytes
}

func scanFits(arguments []ref.Val) bool {
	return len(textOf(arguments[0]))*len(textOf(arguments[1])) <= 1000*MaxValueBytes
}

func splitFits(arguments []ref.Val) bool {
	return strings.Count(textOf(arguments[0]), textOf(arguments[1])) <= maxElements
}

func formatFits(arguments []ref.Val) bool { return formattedBytes(arguments[1]) <= cost.MaxBytes/4 }

// formattedBytes is the most that format can make of a value.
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

// textOf is for an argument whose type CEL has already checked.
func textOf(argument ref.Val) string { return string(argument.(types.String)) }
