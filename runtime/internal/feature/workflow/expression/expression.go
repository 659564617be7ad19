// Package expression evaluates the CEL in a workflow. An expression reaches
// nothing but the values that it is given, and is bounded in cost, time and the
// size of what it builds, so anyone may be allowed to write one.
package expression

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// The variables.
const (
	Input = "input" // the run's input
	Steps = "steps" // the result of each finished node, by its id
	Run   = "run"   // facts about the run
)

// Variables holds a value from Decode for each variable.
type Variables map[string]any

// Expression is checked CEL.
type Expression struct {
	checked *cel.Ast
	meter   *cost.Meter
}

// Compile parses and checks CEL. The meter counts its patterns, and later its
// evaluation. The error is for the expression's author.
func Compile(meter *cost.Meter, source string) (Expression, error) {
	if err := meter.Err(); err != nil {
		return Expression{}, err
	}
	compiled, issues := environment().Parse(source)
	if issues.Err() == nil {
		untypeVariables(compiled.NativeRep())
		compiled, issues = environment().Check(compiled)
	}
	if issues.Err() == nil {
		return Expression{checked: compiled, meter: meter}, checkPatterns(meter, compiled.NativeRep())
	}
	first := issues.Errors()[0]
	message, _, _ := strings.Cut(first.Message, " (in container")
	if column := first.Location.Column(); column >= 0 {
		return Expression{}, fmt.Errorf("%s, at character %d", message, column+1)
	}
	return Expression{}, errors.New(message)
}

// untypeVariables makes the variables of loops and bindings dynamic. Each
// .map(a, {a: a}) would otherwise double a type, and the checker, which cannot be
// interrupted, would spend hours on one line.
func untypeVariables(parsed *ast.AST) {
	build, lastID := ast.NewExprFactory(), ast.MaxID(parsed)
	untyped := func(value ast.Expr) ast.Expr {
		lastID++
		return build.NewCall(lastID, overloads.TypeConvertDyn, value)
	}
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(part ast.Expr) {
		if part.Kind() == ast.ComprehensionKind {
			loop := part.AsComprehension()
			part.SetKindCase(build.NewComprehensionTwoVar(part.ID(), untyped(loop.IterRange()), loop.IterVar(), loop.IterVar2(),
				loop.AccuVar(), untyped(loop.AccuInit()), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
		}
	}))
}

// MayBeBool reports whether the expression can give true or false.
func (e Expression) MayBeBool() bool { return e.checked.OutputType().IsAssignableType(cel.BoolType) }

// References lists the fields that the expression names, each as a path from
// its variable: steps.find.count gives [steps find] and [steps find count].
func (e Expression) References() (paths [][]string) {
	ast.PostOrderVisit(e.checked.NativeRep().Expr(), ast.NewExprVisitor(func(part ast.Expr) {
		if path := pathOf(part); len(path) > 1 {
			paths = append(paths, path)
		}
	}))
	return paths
}

func pathOf(part ast.Expr) []string {
	var parent ast.Expr
	var field string
	switch part.Kind() {
	case ast.IdentKind:
		return []string{part.AsIdent()}
	case ast.SelectKind:
		parent, field = part.AsSelect().Operand(), part.AsSelect().FieldName()
	case ast.CallKind:
		call := part.AsCall()
		if name := call.FunctionName(); name != operators.Index && name != operators.OptIndex && name != operators.OptSelect {
			return nil
		}
		key, ok := call.Args()[1].AsLiteral().(types.String)
		if !ok {
			return nil
		}
		parent, field = call.Args()[0], string(key)
	default:
		return nil
	}
	if path := pathOf(parent); path != nil {
		return append(path, field)
	}
	return nil
}

// Evaluate returns the expression's value as JSON.
func (e Expression) Evaluate(ctx context.Context, variables Variables) (jsontext.Value, error) {
	value, err := e.evaluate(ctx, variables)
	if err != nil {
		return nil, err
	}
	return encode(value)
}

func (e Expression) evaluate(ctx context.Context, variables Variables) (ref.Val, error) {
	program, err := environment().Program(e.checked, limits(e.meter)...)
	if err != nil {
		return nil, err
	}
	value, _, err := program.ContextEval(ctx, map[string]any(variables))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped || e.meter.Err() != nil {
		return nil, errTooCostly
	}
	return value, err
}
