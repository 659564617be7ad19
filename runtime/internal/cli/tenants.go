package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

func (in *invocation) tenants() *cobra.Command {
	var wanted tenant.NewTenant
	create := in.verb("create [SLUG]", "Create a workspace", func(ctx context.Context, c *client.Client, args []string) error {
		wanted.Slug = nameFromEither(args, wanted.Slug)
		return show(in, tenantFields)(c.CreateTenant(ctx, wanted))
	})
	create.Flags().StringVar(&wanted.Slug, "slug", "", "the slug, if not given as the argument")
	create.Flags().StringVar(&wanted.Name, "name", "", "the name that people see (default the slug)")

	tenants := newListing((*client.Client).ListTenants, func(l *tenant.List) (*[]tenant.Tenant, *string) {
		return &l.Tenants, &l.NextCursor
	})
	list := listVerb(in, "List workspaces", 0, tenants, tenantFields)

	cmd := noun("tenants", "Manage workspaces", create, list)
	cmd.Aliases = []string{"tenant", "workspaces"}
	return cmd
}

func tenantFields(t tenant.Tenant) []field {
	return []field{{"Slug", t.Slug}, {"Name", t.Name}, {"ID", t.ID}, {"Created", moment(t.CreatedAt)}}
}
