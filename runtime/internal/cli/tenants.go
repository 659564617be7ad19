package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

func (inv *invocation) tenants() *cobra.Command {
	var req tenant.NewTenant
	create := inv.apiCommand("create [SLUG]", "Create a workspace", func(ctx context.Context, c *client.Client, args []string) error {
		req.Slug = argOrFlag(args, req.Slug)
		return show(inv, tenantFields)(c.CreateTenant(ctx, req))
	})
	create.Flags().StringVar(&req.Slug, "slug", "", "the slug, if not given as the argument")
	create.Flags().StringVar(&req.Name, "name", "", "the name that people see (default the slug)")

	tenants := newListing((*client.Client).ListTenants, func(l *tenant.List) (*[]tenant.Tenant, *string) {
		return &l.Tenants, &l.NextCursor
	})
	list := listCommand(inv, "List workspaces", 0, tenants, tenantFields)

	cmd := commandGroup("tenants", "Manage workspaces", create, list)
	cmd.Aliases = []string{"tenant", "workspaces"}
	return cmd
}

func tenantFields(t tenant.Tenant) []field {
	return []field{{"Slug", t.Slug}, {"Name", t.Name}, {"ID", t.ID}, {"Created", formatTime(t.CreatedAt)}}
}
