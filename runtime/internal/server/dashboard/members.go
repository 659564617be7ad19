package dashboard

import (
	"net/url"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

type membersPage struct {
	tenant.MemberList

	// For admins: how each member signs in, and the roles that they may give.
	WaysIn map[string]account.WayIn
	Roles  []access.Role
}

// Members adds the page on which admins invite people, change roles and remove members.
// A user id may be any text, so it travels in forms and not in paths.
func (d *Dashboard) Members(tenants *tenant.Service) {
	show := func(v *Visit) (err error) {
		var page membersPage
		if page.MemberList, err = tenants.Members(v.Context(), v.Principal, v.Page()); err != nil {
			return err
		}
		if v.Principal.Scopes.Has(access.OperatorAdmin) {
			page.Roles = v.Principal.Role.AndBelow()
			if page.WaysIn, err = d.accounts.WaysIn(v.Context(), v.Principal); err != nil {
				return err
			}
		}
		return v.Render("members", "Members", page)
	}
	d.Get("/members", show)
	d.Post("/members/invite", d.invite, show)
	d.Post("/members/reset", d.makeResetLink, show)
	d.Post("/members/service", func(v *Visit) error {
		added, err := tenants.AddMember(v.Context(), v.Principal, tenant.NewMember{UserID: v.Field("service"), Kind: tenant.ServiceAccount, Role: v.role()})
		return v.finish(err, "/keys?"+url.Values{"owner_id": {added.UserID}}.Encode(), "Added the service "+added.UserID+". Now make its key.")
	}, show)
	d.Post("/members/role", func(v *Visit) error {
		member, err := tenants.UpdateMember(v.Context(), v.Principal, v.Field("member"), tenant.MemberChange{
			Precondition: db.Precondition{ExpectedVersion: v.memberVersion()}, Role: v.role(),
		})
		err = overtaken(err, "the role was not saved, because this member has changed since the page was shown")
		return v.finish(err, "/members", member.UserID+" now has the role "+string(member.Role)+".")
	}, show)
	d.removalRoutes(tenants, show)
}

func (v *Visit) role() access.Role { return access.Role(v.Field("role")) }

// memberVersion is that of the member whom a form showed, or nil if it showed none.
func (v *Visit) memberVersion() *int {
	if v.Field("version") == "" {
		return nil
	}
	return new(v.version())
}

func (d *Dashboard) invite(v *Visit) error {
	link, err := d.accounts.Invite(v.Context(), v.Principal, account.Invitation{UserID: v.Field("user_id"), Role: v.role(), ExpectedVersion: v.memberVersion()})
	if err != nil {
		return overtaken(err, "no link was made, because this member has been changed or removed since the page was shown")
	}
	return v.Render("link", "Invitation", link)
}

func (d *Dashboard) makeResetLink(v *Visit) error {
	link, err := d.accounts.ResetLink(v.Context(), v.Principal, v.Field("member"))
	if err != nil {
		return err
	}
	return v.Render("link", "Reset link", link)
}
