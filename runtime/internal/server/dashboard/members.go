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

	// Set only for admins: how each member signs in, and the roles that the admin may assign.
	SignInMethods map[string]account.SignInMethods
	Roles         []access.Role
}

// Members adds the page on which admins invite people, change roles and remove members. A user id
// may be any text, so it is sent as a form field and not in the path.
func (d *Dashboard) Members() {
	show := func(r *Request) (err error) {
		var page membersPage
		if page.MemberList, err = d.Tenants.Members(r.Context(), r.Principal, r.Pagination()); err != nil {
			return err
		}
		if r.Principal.Scopes.Has(access.OperatorAdmin) {
			page.Roles = r.Principal.Role.AndBelow()
			if page.SignInMethods, err = d.accounts.SignInMethods(r.Context(), r.Principal); err != nil {
				return err
			}
		}
		return r.Render("members", "Members", page)
	}
	d.Get("/members", show)
	d.Post("/members/invite", d.invite, show)
	d.Post("/members/reset", d.makeResetLink, show)
	d.Post("/members/service", func(r *Request) error {
		added, err := d.Tenants.AddMember(r.Context(), r.Principal, tenant.NewMember{UserID: r.Field("service"), Kind: tenant.ServiceAccount, Role: r.role()})
		return r.finish(err, "/keys?"+url.Values{"owner_id": {added.UserID}}.Encode(), "Added the service "+added.UserID+". Now make its key.")
	}, show)
	d.Post("/members/role", func(r *Request) error {
		member, err := d.Tenants.UpdateMember(r.Context(), r.Principal, r.Field("member"), tenant.MemberChange{
			Precondition: db.Precondition{ExpectedVersion: r.memberVersion()}, Role: r.role(),
		})
		err = rewordConflict(err, "the role was not saved, because this member has changed since the page was shown")
		return r.finish(err, "/members", member.UserID+" now has the role "+string(member.Role)+".")
	}, show)
	d.removalRoutes(show)
}

func (r *Request) role() access.Role { return access.Role(r.Field("role")) }

// memberVersion returns the version of the member that the form showed, or nil if the form sent no version.
func (r *Request) memberVersion() *int {
	if r.Field("version") == "" {
		return nil
	}
	return new(r.version())
}

func (d *Dashboard) invite(r *Request) error {
	link, err := d.accounts.Invite(r.Context(), r.Principal, account.Invitation{UserID: r.Field("user_id"), Role: r.role(), ExpectedVersion: r.memberVersion()})
	if err != nil {
		return rewordConflict(err, "no link was made, because this member has been changed or removed since the page was shown")
	}
	return r.Render("link", "Invitation", link)
}

func (d *Dashboard) makeResetLink(r *Request) error {
	link, err := d.accounts.CreateResetLink(r.Context(), r.Principal, r.Field("member"))
	if err != nil {
		return err
	}
	return r.Render("link", "Reset link", link)
}
