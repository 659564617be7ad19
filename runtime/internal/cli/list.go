package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
)

// show returns a function that takes the results of a client method, and prints the
// value as a record or returns the error: show(in, agentFields)(c.GetAgent(ctx, key)).
func show[T any](in *invocation, fields func(T) []field) func(T, error) error {
	return func(value T, err error) error {
		if err != nil {
			return err
		}
		return in.print(value, record(fields(value)...))
	}
}

// reportDone writes message to standard error if err is nil, and returns err.
func (in *invocation) reportDone(err error, message string) error {
	if err == nil {
		in.say("%s", message)
	}
	return err
}

// A pageFunc gets one page of a list. A method such as (*client.Client).ListKeys is one.
type pageFunc[Page any] = func(*client.Client, context.Context, db.Page) (Page, error)

// A listing is one of the API's paged lists.
type listing[Page, Row any] struct {
	get pageFunc[Page]
	// parts points at a page's rows and at the cursor of the next page.
	parts func(*Page) (rows *[]Row, next *string)
}

func newListing[Page, Row any](get pageFunc[Page], parts func(*Page) (*[]Row, *string)) listing[Page, Row] {
	return listing[Page, Row]{get, parts}
}

// fetch returns the first limit rows, or all if limit is 0, as one page.
func (l listing[Page, Row]) fetch(ctx context.Context, c *client.Client, limit int) (all Page, err error) {
	rows, cursor := l.parts(&all)
	for {
		size := db.MaxPageSize
		if limit > 0 {
			size = min(size, limit-len(*rows))
		}
		page, err := l.get(c, ctx, db.Page{Cursor: *cursor, Limit: size})
		if err != nil {
			return all, err
		}
		more, next := l.parts(&page)
		*rows, *cursor = append(*rows, *more...), *next
		if *cursor == "" || len(*more) == 0 || (limit > 0 && len(*rows) >= limit) {
			return all, nil
		}
	}
}

// listVerb makes a list command. limit is the default of its --limit flag.
func listVerb[Page, Row any](in *invocation, summary string, limit int, list listing[Page, Row], fields func(Row) []field) *cobra.Command {
	cmd := in.verb("list", summary, func(ctx context.Context, c *client.Client, _ []string) error {
		if limit < 0 {
			return fault.Invalid("--limit must be 0 or more")
		}
		page, err := list.fetch(ctx, c, limit)
		if err != nil {
			return err
		}
		rows, next := list.parts(&page)
		err = in.print(page, table(*rows, fields))
		if len(*rows) == 0 && !in.json {
			in.say("Nothing to list.")
		} else if *next != "" {
			in.say("There are more: raise --limit, or set it to 0 for all.")
		}
		return err
	})
	cmd.Aliases = []string{"ls"}
	cmd.Flags().IntVar(&limit, "limit", limit, "the most rows to show, or 0 for all")
	return cmd
}
