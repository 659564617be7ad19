package dashboard

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
)

type keysPage struct {
	apikey.List

	Choices  []scopeChoice
	Services []string
}

// IsService reports whether owner is a service account, whose keys an admin may create and rotate.
func (p keysPage) IsService(owner string) bool { return slices.Contains(p.Services, owner) }

// HasActive reports whether this page of the list has an active key of the user's.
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

// offeredScopes returns the scopes that the member may give a key. Only ToolsRead starts out checked.
func offeredScopes(r *Request) (offered []scopeChoice) {
	for _, choice := range scopeChoices {
		if r.Principal.Scopes.Has(choice.Scope) {
			choice.Checked = choice.Scope == access.ToolsRead
			offered = append(offered, choice)
		}
	}
	return offered
}

// Keys adds the page on which members make, rotate and revoke keys.
func (d *Dashboard) Keys(keys *apikey.Service) {
	show := func(r *Request) error {
		list, err := keys.List(r.Context(), r.Principal, r.Pagination())
		if err != nil {
			return err
		}
		services, err := d.Tenants.ServiceAccountIDs(r.Context(), r.Principal)
		if err != nil {
			return err
		}
		return r.Render("keys", "Keys", keysPage{list, offeredScopes(r), services})
	}
	d.Get("/keys", show)
	d.Post("/keys", func(r *Request) error {
		seconds, err := strconv.ParseInt(cmp.Or(r.Field("expires_in"), "0"), 10, 64)
		if err != nil {
			return fault.Invalid("choose when the key expires")
		}
		issued, err := keys.Create(r.Context(), r.Principal, apikey.NewKey{
			Name: r.Field("name"), Scopes: r.Fields("scopes"), OwnerID: r.Field("owner_id"), ExpiresIn: seconds,
		})
		if err != nil {
			return err
		}
		return showIssued(r, issued)
	}, show)
	d.Post("/keys/{id}/rotate", func(r *Request) error {
		issued, err := keys.RotateIfPrefix(r.Context(), r.Principal, r.Param("id"), r.Field("expected_prefix"))
		if err != nil {
			return err
		}
		return showIssued(r, issued)
	}, show)
	d.Post("/keys/{id}/revoke", func(r *Request) error {
		key, err := keys.Revoke(r.Context(), r.Principal, r.Param("id"))
		return r.finish(err, "/keys", "Revoked "+key.Name+". Its next request is refused.")
	}, show)
}

func showIssued(r *Request, issued apikey.KeyWithSecret) error {
	scopes, err := access.ParseScopes(issued.Scopes)
	if err != nil {
		return err
	}
	return r.Render("key", "Your new key", struct {
		apikey.KeyWithSecret

		ForPublicMCP bool
	}{issued, scopes.HasAny(access.ToolScopes)})
}
