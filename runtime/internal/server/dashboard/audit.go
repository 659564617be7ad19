package dashboard

import "github.com/dewee-mcp/dewee/runtime/internal/core/audit"

// Audit adds the page that lists who changed what.
func (d *Dashboard) Audit() {
	d.Get("/audit", func(v *Visit) error {
		list, err := audit.Read(v.Context(), d.DB, v.Principal, v.Page())
		if err != nil {
			return err
		}
		return v.Render("audit", "Audit log", list)
	})
}
