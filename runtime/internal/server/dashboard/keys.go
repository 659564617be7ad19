package dashboard

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

type keysPage struct {
	apikey.List

	Choices  []scopeChoice
	Services []string
}

// IsService reports whether an admin may make and rotate an owner's keys.
func (p keysPage) IsService(owner string) bool { return slices.Contains(p.Services, owner) }

// HasActive reports whether one of the keys shown is the user's, and works.
func (p keysPage) HasActive(userID string) bool {
	return slices.ContainsFunc(p.Keys, func(k apikey.Key) bool { return k.OwnerID == userID && k.Status == apikey.Active })
}

// A scopeChoice is a checkbox on the form for a new key.
type scopeChoice struct {
	Scope   access.Scopes
	Meaning string
	Checked bool
}

var scopeChoices = []scopeChoice{
	{Scope: access.ToolsRead, Meaning: "Search and read, from an MCP client"},
	{Scope: access.ToolsWrite, Meaning: "Also draft workflows"},
	{Scope: access.WorkspaceRead, Meaning: "See the workspace at /mcp/workspace"},
	{Scope: access.WorkspaceMemory, Meaning: "Also write your own notes there"},
	{Scope: access.WorkspaceConfigure, Meaning: "Also edit agents, memory and skills"},
	{Scope: access.OperatorRead, Meaning: "Read through the API and the CLI"},
	{Scope: access.OperatorWrite, Meaning: "Also change content, and start runs"},
	{Scope: access.OperatorAdmin, Meaning: "Also manage keys, members and servers"},
}

// offeredScopes are those of the member's role, with the least of them checked.
func offeredScopes(v *Visit) (offered []scopeChoice) {
	for _, choice := range scopeChoices {
		if v.Principal.Scopes.Has(choice.Scope) {
			choice.Checked = choice.Scope == access.ToolsRead
			offered = append(offered, choice)
		}
	}
	return offered
}

// Keys adds the page on which members make, rotate and revoke keys.
func (d *Dashboard) Keys(keys *apikey.Service, tenants *tenant.Service) {
	show := func(v *Visit) error {
		list, err := keys.List(v.Context(), v.Principal, v.Page())
		if err != nil {
			return err
		}
		services, err := tenants.Services(v.Context(), v.Principal)
		if err != nil {
			return err
		}
		return v.Render("keys", "Keys", keysPage{list, offeredScopes(v), services})
	}
	d.Get("/keys", show)
	d.Post("/keys", func(v *Visit) error {
		seconds, err := strconv.ParseInt(cmp.Or(v.Field("expires_in"), "0"), 10, 64)
		if err != nil {
			return fault.Invalid("choose when the key expires")
		}
		issued, err := keys.Create(v.Context(), v.Principal, apikey.NewKey{
			Name: v.Field("name"), Scopes: v.Fields("scopes"), OwnerID: v.Field("owner_id"), ExpiresIn: seconds,
		})
		if err != nil {
			return err
		}
		return showIssued(v, issued)
	}, show)
	d.Post("/keys/{id}/rotate", func(v *Visit) error {
		issued, err := keys.RotateFrom(v.Context(), v.Principal, v.Param("id"), v.Field("expected_prefix"))
		if err != nil {
			return err
		}
		return showIssued(v, issued)
	}, show)
	d.Post("/keys/{id}/revoke", func(v *Visit) error {
		key, err := keys.Revoke(v.Context(), v.Principal, v.Param("id"))
		return v.finish(err, "/keys", "Revoked "+key.Name+". Its next request is refused.")
	}, show)
}

func showIssued(v *Visit, issued apikey.Issued) error {
	scopes, err := access.ParseScopes(issued.Scopes)
	if err != nil {
		return err
	}
	return v.Render("key", "Your new key", struct {
		apikey.Issued

		ForPublicMCP bool
	}{issued, scopes.HasAny(access.ToolScopes)})
}
