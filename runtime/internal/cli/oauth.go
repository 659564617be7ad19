package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

func (in *invocation) apps() *cobra.Command {
	list := newListing((*client.Client).ListApps, func(l *authserver.Apps) (*[]authserver.App, *string) {
		return &l.Apps, &l.NextCursor
	})
	disconnect := in.verb("disconnect APP", "End an app's access, named by its id or prefix", func(ctx context.Context, c *client.Client, args []string) error {
		app, err := c.DisconnectApp(ctx, args[0])
		if err != nil {
			return err
		}
		in.say("Disconnected %q of %s.", app.Name, app.OwnerID)
		return in.print(app, "")
	})
	return noun("apps", "Manage the AI clients that have signed in", listVerb(in, "List connected apps", 0, list, appFields), disconnect)
}

func appFields(a authserver.App) []field {
	return []field{
		{"ID", a.ID}, {"Name", a.Name}, {"Sent to", a.Destination}, {"Prefix", a.Prefix}, {"Owner", a.OwnerID},
		{"Endpoint", a.Resource}, {"Scopes", strings.Join(a.Scopes, ",")}, {"Renewed", moment(a.RenewedAt)},
	}
}

func (in *invocation) oauthClients() *cobra.Command {
	list := newListing((*client.Client).ListOAuthClients, func(l *authserver.Clients) (*[]authserver.Client, *string) {
		return &l.Clients, &l.NextCursor
	})
	remove := in.verb("delete CLIENT_ID", "Delete a client, and disconnect everyone who uses it", func(ctx context.Context, c *client.Client, args []string) error {
		deleted, err := c.DeleteOAuthClient(ctx, args[0])
		if err != nil {
			return err
		}
		in.say("Deleted %q, and disconnected everyone who used it.", deleted.Name)
		return in.print(deleted, "")
	})
	return noun("oauth-clients", "Register AI clients that cannot register themselves",
		in.createOAuthClient(), listVerb(in, "List pre-registered clients", 0, list, oauthClientFields), remove)
}

func (in *invocation) createOAuthClient() *cobra.Command {
	var wanted authserver.NewClient
	cmd := in.verb("create NAME", "Register a client, and print its id", func(ctx context.Context, c *client.Client, args []string) error {
		wanted.Name = args[0]
		issued, err := c.CreateOAuthClient(ctx, wanted)
		if err != nil {
			return err
		}
		fields := oauthClientFields(issued.Client)
		if issued.Confidential {
			in.say("The secret is shown only now.")
			fields = append(fields, field{"Client secret", string(issued.Secret)})
		}
		return in.print(issued, record(fields...))
	})
	cmd.Example = "  dewee oauth-clients create Helpdesk --redirect-uri https://helpdesk.example.com/callback --confidential"
	cmd.Flags().StringArrayVar(&wanted.RedirectURIs, "redirect-uri", nil, "a `URI` that sign-ins return to; may be repeated")
	cmd.Flags().BoolVar(&wanted.Confidential, "confidential", false, "give it a secret, which only a server can keep")
	return cmd
}

func oauthClientFields(c authserver.Client) []field {
	kind := "public"
	if c.Confidential {
		kind = "confidential"
	}
	return []field{{"Client ID", c.ID}, {"Name", c.Name}, {"Kind", kind}, {"Redirect URIs", strings.Join(c.RedirectURIs, " ")}}
}
