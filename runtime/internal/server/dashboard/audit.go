package dashboard

import "github.com/dewee-mcp/dewee/runtime/internal/core/audit"

// Audit adds the page that lists who changed what.
func (d *Dashboard) Audit() {
	d.Get("/audit", func(r *Request) error {
		list, err := audit.Read(r.Context(), d.DB, r.Principal, r.Pagination())
		if err != nil {
			return err
		}
		return r.Render("audit", "Audit log", list)
	})
}
