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

// removalPage is a dry run, put to an admin to confirm.
type removalPage struct{ tenant.Removal }

// Ending lists what the removal ends in any case.
func (p removalPage) Ending() string { return counted(p.Ended) }

// PersonalData lists what it deletes if asked to.
func (p removalPage) PersonalData() string { return counted(p.Kept) }

// ShownData is PersonalData as the form sends it back.
func (p removalPage) ShownData() (string, error) {
	encoded, err := json.Marshal(p.Kept, json.Deterministic(true))
	return string(encoded), err
}

// removalRoutes adds the form that removes a member. It first shows a dry run, whose form then confirms it.
func (d *Dashboard) removalRoutes(tenants *tenant.Service, showMembers Action) {
	ask := func(v *Visit) error {
		removal, err := tenants.RemoveMember(v.Context(), v.Principal, v.Field("member"), tenant.RemovalOptions{DryRun: true})
		if err != nil {
			return err
		}
		return v.Render("removal", "Remove a member", removalPage{removal})
	}
	d.Post("/members/remove", func(v *Visit) error {
		if !v.checked("confirmed") {
			return ask(v)
		}
		return removeMember(v, tenants)
	}, func(v *Visit) error {
		if v.checked("confirmed") && ask(v) == nil {
			return nil
		}
		return showMembers(v) // there is nothing to confirm
	})
}

func removeMember(v *Visit, tenants *tenant.Service) error {
	options := tenant.RemovalOptions{DeleteData: v.checked("delete_data"), ExpectedVersion: v.version()}
	if shown := v.Field("expected_data"); shown != "" && json.Unmarshal([]byte(shown), &options.ShownData) != nil {
		return fault.Invalid("the form did not arrive whole; send it again")
	}
	removal, err := tenants.RemoveMember(v.Context(), v.Principal, v.Field("member"), options)
	switch {
	case err != nil:
		return overtakenIfConflict(overtaken(err, "nothing was done, because this member has been changed or removed since the page was shown"))
	case removal.UserID == v.Principal.UserID:
		return v.Redirect(v.home(), removalNotice("You have left "+v.Workspace.Name+".", removal))
	}
	return v.Done("/members", removalNotice("Removed "+removal.UserID+".", removal))
}

// removalNotice follows the headline with what the removal ended and kept.
func removalNotice(headline string, removal tenant.Removal) string {
	sentences := []string{headline}
	if signIns := removal.SignIns.Summary(); signIns != "" {
		sentences = append(sentences, signIns)
	}
	if ended := counted(removal.Ended); ended != "" {
		sentences = append(sentences, "Ended: "+ended+".")
	}
	if kept := counted(removal.Kept); kept != "" {
		sentences = append(sentences, "Kept: "+kept+".")
	}
	return strings.Join(sentences, " ")
}

// counted words the things of which there are any, as "api keys (2), logins (1)".
func counted(things map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(things)) {
		if things[name] > 0 {
			parts = append(parts, fmt.Sprintf("%s (%d)", words(name), things[name]))
		}
	}
	return strings.Join(parts, ", ")
}
