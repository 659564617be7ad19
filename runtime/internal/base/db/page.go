package db

import "cmp"

// Page sizes.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

// Page selects the items of a list that follow a cursor, which is the sort key of the last item
// already seen. The zero Page is the first page.
type Page struct {
	Cursor string `query:"cursor" doc:"The next_cursor of the previous page."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"How many items to return."`
}

func (p Page) size() int { return min(max(cmp.Or(p.Limit, DefaultPageSize), 1), MaxPageSize) }

// QueryLimit returns the LIMIT to query with. The one extra row shows whether another page follows.
func (p Page) QueryLimit() int { return p.size() + 1 }

// Before returns the cursor for a list of ids in descending order. For the first page, it returns a
// string that sorts after every id.
func (p Page) Before() string { return cmp.Or(p.Cursor, "~") }

// TrimPage trims rows, queried with QueryLimit, to one page. next is the next page's cursor, or "".
func TrimPage[Row any](p Page, rows []Row, sortKey func(Row) string) (page []Row, next string) {
	if len(rows) <= p.size() {
		return rows, ""
	}
	return rows[:p.size()], sortKey(rows[p.size()-1])
}
