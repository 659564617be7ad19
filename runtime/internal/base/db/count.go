package db

import "context"

// Count counts rows, which is what follows FROM in a query: "table WHERE condition".
func Count(ctx context.Context, q Querier, rows string, args ...any) (count int64, err error) {
	err = q.GetContext(ctx, &count, `SELECT COUNT(*) FROM `+rows, args...)
	return count, err
}
