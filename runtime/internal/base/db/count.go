package db

import "context"

// Count returns the result of SELECT COUNT(*). rows is the SQL after FROM, as in "table WHERE condition".
func Count(ctx context.Context, q Querier, rows string, args ...any) (count int64, err error) {
	err = q.GetContext(ctx, &count, `SELECT COUNT(*) FROM `+rows, args...)
	return count, err
}
