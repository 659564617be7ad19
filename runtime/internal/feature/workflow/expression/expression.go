// Package expression evaluates the CEL in a workflow. An expression can read only the values that
// it is given. Its cost, its time and the size of what it builds are all limited, so it is safe to
// let anyone write one.
package expression

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// The variables that an expression can read.
const (
	Input = "input" // the run's input
	Steps = "steps" // the result of each finished node, by its id
	Run   = "run"   // the run's id, user and start time
)

// Variables maps each variable's name to its value, in the form that Decode returns.
type Variables map[string]any

// environment returns the CEL environment. It is built on first use, so instances without workflows
// skip the cost.
var environment = sync.OnceValue(func() *cel.Env {
	object := cel.MapType(cel.StringType, cel.DynType)
	base := must(cel.NewEnv(
		cel.Variable(Input, object), cel.Variable(Steps, object), cel.Variable(Run, object),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Math(), ext.Bindings(), ext.TwoVarComprehensions(),
		ext.Lists(ext.ListsVersion(1)), // later versions add distinct, which is quadratic and cannot be interrupted
		cel.ParserExpressionSizeLimit(MaxLength), cel.ParserRecursionLimit(32),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	))
	return must(base.Extend(
		withArgumentCheck(base, "replace", replaceFits), withArgumentCheck(base, "join", joinFits),
		withArgumentCheck(base, "split", splitFits), withArgumentCheck(base, "indexOf", scanFits),
		withArgumentCheck(base, "lastIndexOf", scanFits), withArgumentCheck(base, "format", formatFits),
	))
})

// must panics on an error. It is only for the fixed CEL declarations, where an error is a bug.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Expression is a parsed and type-checked CEL expression.
type Expression struct {
	checked *cel.Ast
	meter   *cost.Meter
}

// Compile parses and type-checks CEL. The meter is charged for compiling the regular expressions in
// it, and later for evaluating it. The error is worded for the expression's author.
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

// untypeVariables gives the variables of loops and bindings the type dyn. Otherwise each .map(a,
// {a: a}) would double the size of a type, and the type checker, which cannot be interrupted, could
// spend hours on one line.
func untypeVariables(parsed *ast.AST) {
	factory, lastID := ast.NewExprFactory(), ast.MaxID(parsed)
	untyped := func(value ast.Expr) ast.Expr {
		lastID++
		return factory.NewCall(lastID, overloads.TypeConvertDyn, value)
	}
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(expr ast.Expr) {
		if expr.Kind() == ast.ComprehensionKind {
			loop := expr.AsComprehension()
			expr.SetKindCase(factory.NewComprehensionTwoVar(expr.ID(), untyped(loop.IterRange()), loop.IterVar(), loop.IterVar2(),
				loop.AccuVar(), untyped(loop.AccuInit()), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
		}
	}))
}

// MayBeBool reports whether the expression's type allows a boolean result.
func (e Expression) MayBeBool() bool { return e.checked.OutputType().IsAssignableType(cel.BoolType) }

// References lists the fields that the expression reads, each as a path that starts with a
// variable. For example, steps.find.count gives [steps find] and [steps find count].
func (e Expression) References() (paths [][]string) {
	ast.PostOrderVisit(e.checked.NativeRep().Expr(), ast.NewExprVisitor(func(expr ast.Expr) {
		if path := pathOf(expr); len(path) > 1 {
			paths = append(paths, path)
		}
	}))
	return paths
}

func pathOf(expr ast.Expr) []string {
	var parent ast.Expr
	var field string
	switch expr.Kind() {
	case ast.IdentKind:
		return []string{expr.AsIdent()}
	case ast.SelectKind:
		parent, field = expr.AsSelect().Operand(), expr.AsSelect().FieldName()
	case ast.CallKind:
		call := expr.AsCall()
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
	program, err := environment().Program(e.checked, limitOptions(e.meter)...)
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
