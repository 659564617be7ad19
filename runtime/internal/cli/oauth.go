package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

func (inv *invocation) apps() *cobra.Command {
	list := newListing((*client.Client).ListApps, func(l *authserver.Apps) (*[]authserver.App, *string) {
		return &l.Apps, &l.NextCursor
	})
	disconnect := inv.apiCommand("disconnect APP", "End an app's access, named by its id or prefix", func(ctx context.Context, c *client.Client, args []string) error {
		app, err := c.DisconnectApp(ctx, args[0])
		if err != nil {
			return err
		}
		inv.logf("Disconnected %q of %s.", app.Name, app.OwnerID)
		return inv.print(app, "")
	})
	return commandGroup("apps", "Manage the AI clients that have signed in", listCommand(inv, "List connected apps", 0, list, appFields), disconnect)
}

func appFields(a authserver.App) []field {
	return []field{
		{"ID", a.ID}, {"Name", a.Name}, {"Sent to", a.Destination}, {"Prefix", a.Prefix}, {"Owner", a.OwnerID},
		{"Endpoint", a.Resource}, {"Scopes", strings.Join(a.Scopes, ",")}, {"Renewed", formatTime(a.RenewedAt)},
	}
}

func (inv *invocation) oauthClients() *cobra.Command {
	list := newListing((*client.Client).ListOAuthClients, func(l *authserver.Clients) (*[]authserver.Client, *string) {
		return &l.Clients, &l.NextCursor
	})
	remove := inv.apiCommand("delete CLIENT_ID", "Delete a client, and disconnect everyone who uses it", func(ctx context.Context, c *client.Client, args []string) error {
		deleted, err := c.DeleteOAuthClient(ctx, args[0])
		if err != nil {
			return err
		}
		inv.logf("Deleted %q, and disconnected everyone who used it.", deleted.Name)
		return inv.print(deleted, "")
	})
	return commandGroup("oauth-clients", "Register AI clients that cannot register themselves",
		inv.createOAuthClient(), listCommand(inv, "List pre-registered clients", 0, list, oauthClientFields), remove)
}

func (inv *invocation) createOAuthClient() *cobra.Command {
	var req authserver.NewClient
	cmd := inv.apiCommand("create NAME", "Register a client, and print its id", func(ctx context.Context, c *client.Client, args []string) error {
		req.Name = args[0]
		issued, err := c.CreateOAuthClient(ctx, req)
		if err != nil {
			return err
		}
		fields := oauthClientFields(issued.Client)
		if issued.Confidential {
			inv.logf("The secret is shown only now.")
			fields = append(fields, field{"Client secret", string(issued.Secret)})
		}
		return inv.print(issued, record(fields...))
	})
	cmd.Example = "  dewee oauth-clients create Helpdesk --redirect-uri https://helpdesk.example.com/callback --confidential"
	cmd.Flags().StringArrayVar(&req.RedirectURIs, "redirect-uri", nil, "a `URI` that sign-ins return to; may be repeated")
	cmd.Flags().BoolVar(&req.Confidential, "confidential", false, "give it a secret, which only a server can keep")
	return cmd
}

func oauthClientFields(c authserver.Client) []field {
	kind := "public"
	if c.Confidential {
		kind = "confidential"
	}
	return []field{{"Client ID", c.ID}, {"Name", c.Name}, {"Kind", kind}, {"Redirect URIs", strings.Join(c.RedirectURIs, " ")}}
}
