package cli

import (
	"context"
	"maps"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// show makes one call, and prints the answer as a record.
func show[Out any](ctx context.Context, in *invocation, c *client, method, path string, body any, fields func(Out) []field) error {
	out, err := call[Out](ctx, c, method, path, body)
	if err != nil {
		return err
	}
	return in.print(out, record(fields(out)...))
}

// remove deletes what is at path, and says so.
func (in *invocation) remove(ctx context.Context, c *client, path, done string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, path, nil)
	if err == nil {
		in.say("%s", done)
	}
	return err
}

// A listing is one of the API's paged lists.
type listing[Page, Row any] struct {
	path  string
	query map[string]string
	// parts points at a page's rows and at the cursor of the next page.
	parts func(*Page) (rows *[]Row, next *string)
}

// fetch returns the first limit rows, or all if limit is 0, as one page.
func (l listing[Page, Row]) fetch(ctx context.Context, c *client, limit int) (all Page, err error) {
	rows, cursor := l.parts(&all)
	for {
		size := db.MaxPageSize
		if limit > 0 {
			size = min(size, limit-len(*rows))
		}
		query := map[string]string{"cursor": *cursor, "limit": strconv.Itoa(size)}
		maps.Copy(query, l.query)
		page, err := call[Page](ctx, c, http.MethodGet, withQuery(l.path, query), nil)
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

// listVerb makes a noun's list command, which shows limit rows unless told
// otherwise. describe is called once the flags have been read.
func listVerb[Page, Row any](in *invocation, summary string, limit int, describe func() listing[Page, Row], fields func(Row) []field) *cobra.Command {
	cmd := in.verb("list", summary, func(ctx context.Context, c *client, _ []string) error {
		if limit < 0 {
			return fault.Invalid("--limit must be 0 or more")
		}
		list := describe()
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
