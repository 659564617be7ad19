package db

import "cmp"

// Page sizes.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

// Page asks for the part of a list that follows a cursor, which is the sort key
// of the last item already seen. The zero Page is the first one.
type Page struct {
	Cursor string `query:"cursor" doc:"The next_cursor of the previous page."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"How many items to return."`
}

func (p Page) size() int { return min(max(cmp.Or(p.Limit, DefaultPageSize), 1), MaxPageSize) }

// Fetch is the LIMIT to query with: one row more than is shown, to learn
// whether another page follows.
func (p Page) Fetch() int { return p.size() + 1 }

// Before is the cursor for a list of ids in descending order, where the first
// page starts above every id.
func (p Page) Before() string { return cmp.Or(p.Cursor, "~") }

// Cut trims rows queried with Fetch to one page. next is the cursor of the page
// that follows, or empty.
func Cut[Row any](p Page, rows []Row, sortKey func(Row) string) (page []Row, next string) {
	if len(rows) <= p.size() {
		return rows, ""
	}
	return rows[:p.size()], sortKey(rows[p.size()-1])
}
