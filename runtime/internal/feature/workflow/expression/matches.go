package expression

import (
	"errors"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// meteredMatches replaces CEL's matches, which compiles a pattern in full to
// learn that it is too large, and cannot be stopped.
func meteredMatches(meter *cost.Meter) cel.ProgramOption {
	matches := func(arguments ...ref.Val) ref.Val {
		text, isText := arguments[0].(types.String)
		source, isPattern := arguments[1].(types.String)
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

// checkPatterns compiles the patterns that an expression spells out, so that a bad one is found before any run.
func checkPatterns(meter *cost.Meter, checked *ast.AST) error {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked), ast.FunctionMatcher(overloads.Matches)) {
		arguments := call.AsCall().Args()
		source, ok := arguments[len(arguments)-1].AsLiteral().(types.String)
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
