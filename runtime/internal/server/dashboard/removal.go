package dashboard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// removalPage shows the dry run of a member's removal, for an admin to confirm.
type removalPage struct{ tenant.Removal }

// EndedSummary lists what the removal always ends, such as keys and logins.
func (p removalPage) EndedSummary() string { return formatCounts(p.Ended) }

// PersonalData lists what the removal deletes only if the admin asks it to.
func (p removalPage) PersonalData() string { return formatCounts(p.Kept) }

// PersonalDataJSON encodes the counts of PersonalData. The form sends them back as a precondition.
func (p removalPage) PersonalDataJSON() (string, error) {
	encoded, err := json.Marshal(p.Kept, json.Deterministic(true))
	return string(encoded), err
}

// removalRoutes adds the form that removes a member. The first POST shows a dry run, which the admin then confirms.
func (d *Dashboard) removalRoutes(showMembers Handler) {
	showDryRun := func(r *Request) error {
		removal, err := d.Tenants.RemoveMember(r.Context(), r.Principal, r.Field("member"), tenant.RemovalOptions{DryRun: true})
		if err != nil {
			return err
		}
		return r.Render("removal", "Remove a member", removalPage{removal})
	}
	d.Post("/members/remove", func(r *Request) error {
		if !r.checked("confirmed") {
			return showDryRun(r)
		}
		return removeMember(r)
	}, func(r *Request) error {
		if r.checked("confirmed") && showDryRun(r) == nil {
			return nil
		}
		return showMembers(r) // there is nothing to confirm
	})
}

func removeMember(r *Request) error {
	options := tenant.RemovalOptions{DeleteData: r.checked("delete_data"), ExpectedVersion: r.version()}
	if shown := r.Field("expected_data"); shown != "" && json.Unmarshal([]byte(shown), &options.ConfirmedCounts) != nil {
		return fault.Invalid("the form did not arrive whole; send it again")
	}
	removal, err := r.d.Tenants.RemoveMember(r.Context(), r.Principal, r.Field("member"), options)
	switch {
	case err != nil:
		return asVersionConflict(rewordConflict(err, "nothing was done, because this member has been changed or removed since the page was shown"))
	case removal.UserID == r.Principal.UserID:
		return r.Redirect(r.home(), removalNotice("You have left "+r.Workspace.Name+".", removal))
	}
	return r.Redirect(r.Base+"/members", removalNotice("Removed "+removal.UserID+".", removal))
}

func removalNotice(headline string, removal tenant.Removal) string {
	sentences := []string{headline}
	if signIns := removal.SignIns.Summary(); signIns != "" {
		sentences = append(sentences, signIns)
	}
	if ended := formatCounts(removal.Ended); ended != "" {
		sentences = append(sentences, "Ended: "+ended+".")
	}
	if kept := formatCounts(removal.Kept); kept != "" {
		sentences = append(sentences, "Kept: "+kept+".")
	}
	return strings.Join(sentences, " ")
}

// formatCounts lists the counts that are not zero, as in "api keys (2), logins (1)".
func formatCounts(counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 0 {
			parts = append(parts, fmt.Sprintf("%s (%d)", humanize(name), counts[name]))
		}
	}
	return strings.Join(parts, ", ")
}
