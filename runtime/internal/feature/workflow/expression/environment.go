package expression

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
)

// environment is built on first use, so an instance without workflows never pays for it.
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
		guarded(base, "replace", replaceFits), guarded(base, "join", joinFits), guarded(base, "split", splitFits),
		guarded(base, "indexOf", scanFits), guarded(base, "lastIndexOf", scanFits), guarded(base, "format", formatFits),
	))
})

// must is for declarations, which are the same on every start.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
