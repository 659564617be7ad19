package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

func (in *invocation) serverOAuth() *cobra.Command {
	status := in.verb("status SERVER", "Show whether a server has a token, and for which scopes", func(ctx context.Context, c *client.Client, args []string) error {
		return show(in, oauthStatusFields)(c.GetServerOAuthStatus(ctx, args[0]))
	})
	return noun("oauth", "Sign in to an external server", in.configureOAuth(), in.startOAuth(), status, in.revokeOAuth())
}

func (in *invocation) configureOAuth() *cobra.Command {
	var (
		typed oauthclient.Config
		cmd   *cobra.Command
	)
	cmd = in.verb("config SERVER", "Show or change how to sign in to a server", func(ctx context.Context, c *client.Client, args []string) error {
		stored, err := c.GetServerOAuthConfig(ctx, args[0])
		if err != nil {
			return err
		}
		if typed.ClientSecret == "-" {
			if typed.ClientSecret, err = in.readSecret(ctx, "client secret"); err != nil {
				return err
			}
		}
		config, changed := overlayOAuth(stored.Config, typed, cmd.Flags().Changed)
		if !changed {
			return in.print(stored, record(oauthConfigFields(stored)...))
		}
		// The fields that no flag names are sent back as they were read, which must not undo a change made since.
		req := api.OAuthConfigRequest{Config: config, Precondition: db.Precondition{ExpectedVersion: new(int(stored.Version))}}
		return show(in, oauthConfigFields)(c.SetServerOAuthConfig(ctx, args[0], req))
	})
	cmd.Example = "  dewee mcp oauth config github-tools --registration-mode pre_registered --client-id ID --client-secret - < secret.txt"
	choiceFlag(cmd, &typed.RegistrationMode, "registration-mode", "how to get a client id", oauthclient.Modes...)
	choiceFlag(cmd, &typed.AuthMethod, "auth-method", "how the client proves itself, if not as the issuer declares", oauthclient.AuthMethods...)
	flags := cmd.Flags()
	flags.StringVar(&typed.ClientID, "client-id", "", "a pre-registered client's `id` or, for cimd, the URL of a metadata document hosted elsewhere")
	flags.StringVar(&typed.ClientSecret, "client-secret", "", "its `secret`, or - to read it from standard input")
	flags.StringVar(&typed.Issuer, "issuer", "", "the `URL` of the only authorization server to use")
	flags.StringSliceVar(&typed.Scopes, "scopes", nil, "scopes to ask for, in place of those that the server suggests")
	unsetFlag(cmd, "client-id", "forget the client, with its secret")
	unsetFlag(cmd, "issuer", "use the authorization server that the server names")
	unsetFlag(cmd, "scopes", "ask for the scopes that the server suggests")
	return cmd
}

// overlayOAuth changes what the flags name. A new mode or client does not inherit what belonged to the old client.
func overlayOAuth(config, typed oauthclient.Config, given func(flag string) bool) (_ oauthclient.Config, changed bool) {
	newMode := given("registration-mode") && typed.RegistrationMode != config.RegistrationMode && typed.RegistrationMode != oauthclient.ModePreRegistered
	if config.ClientID != "" && (newMode || (given("client-id") && typed.ClientID != config.ClientID)) {
		config = oauthclient.Config{RegistrationMode: config.RegistrationMode, Scopes: config.Scopes}
	}
	for flag, apply := range map[string]func(){
		"registration-mode": func() { config.RegistrationMode = typed.RegistrationMode },
		"client-id":         func() { config.ClientID = typed.ClientID },
		"client-secret":     func() { config.ClientSecret = typed.ClientSecret },
		"auth-method":       func() { config.AuthMethod = typed.AuthMethod },
		"issuer":            func() { config.Issuer = typed.Issuer },
		"scopes":            func() { config.Scopes = typed.Scopes },
	} {
		if given(flag) {
			apply()
			changed = true
		}
	}
	return config, changed
}

func (in *invocation) startOAuth() *cobra.Command {
	var wait bool
	cmd := in.verb("start SERVER", "Print the link at which an admin signs in to a server", func(ctx context.Context, c *client.Client, args []string) error {
		started, err := c.StartServerOAuth(ctx, args[0])
		if err != nil {
			return err
		}
		in.say("Open this link before %s, to sign in at %s (scopes: %s).", moment(started.ExpiresAt), started.Issuer, cmp.Or(strings.Join(started.Scopes, " "), "its defaults"))
		in.say("Everyone who is granted %s will act as the account that you choose.", args[0])
		if err := in.print(started, started.AuthorizationURL+"\n"); err != nil || !wait {
			return err
		}
		return in.awaitSignIn(ctx, c, args[0], started)
	})
	cmd.Flags().BoolVar(&wait, "wait", false, "stay until the sign-in ends, and fail if it does")
	return cmd
}

func (in *invocation) awaitSignIn(ctx context.Context, c *client.Client, server string, started oauthclient.Started) error {
	for {
		status, err := c.GetServerOAuthStatus(ctx, server)
		switch {
		case err != nil:
			return err
		case status.SignedInAt >= started.StartedAt:
			in.say("Connected to %s.", server)
			return nil
		case !status.Pending:
			return fault.Conflict("the sign-in failed: %s", cmp.Or(status.LastError, "it expired or was called off"))
		}
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

func (in *invocation) revokeOAuth() *cobra.Command {
	return in.verb("revoke SERVER", "Delete a server's token, and ask its issuer to end it", func(ctx context.Context, c *client.Client, args []string) error {
		revoked, err := c.RevokeServerOAuthToken(ctx, args[0])
		switch {
		case err != nil:
			return err
		case !revoked.Deleted:
			in.say("%s had no token.", args[0])
		case revoked.AtIssuer:
			in.say("Deleted the token of %s, and revoked it at its issuer.", args[0])
		default:
			in.say("Deleted the token of %s. Its issuer did not confirm a revocation (%s), so also remove Dewee from that account's connected apps.", args[0], revoked.Reason)
		}
		return in.print(revoked, "")
	})
}

func oauthConfigFields(c oauthclient.Configured) []field {
	var secret, document string
	if c.HasClientSecret {
		secret = "stored"
	}
	if c.RegistrationMode == oauthclient.ModeCIMD && c.ClientID == "" {
		document = c.ClientMetadataURL
	}
	return []field{
		{"Registration", c.RegistrationMode}, {"Client ID", cmp.Or(c.ClientID, document)}, {"Client secret", secret}, {"Auth method", c.AuthMethod},
		{"Issuer", c.Issuer}, {"Scopes", strings.Join(c.Scopes, " ")}, {"Redirect URI", c.RedirectURI},
	}
}

func oauthStatusFields(s oauthclient.Status) []field {
	expires, pending := moment(s.ExpiresAt), ""
	if s.Refreshable && expires != "" {
		expires += " (refreshed automatically)"
	}
	if s.Pending {
		pending = "waiting for the browser"
	}
	return []field{
		{"Server", s.Server}, {"Status", s.Status}, {"Sign-in", pending}, {"Last error", s.LastError},
		{"Registration", s.RegistrationMode}, {"Issuer", s.Issuer}, {"Client ID", s.ClientID},
		{"Scopes", strings.Join(s.Scopes, " ")}, {"Missing scopes", strings.Join(s.MissingScopes, " ")},
		{"Expires", expires}, {"Signed in by", s.SignedInBy}, {"Signed in at", moment(s.SignedInAt)},
	}
}
