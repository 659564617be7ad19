package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

func (in *invocation) serverVerbs() []*cobra.Command {
	list := listVerb(in, "List the external servers", 0, serverListing, serverRow)
	get := in.verb("get SERVER", "Show an external server", func(ctx context.Context, c *client.Client, args []string) error {
		return show(in, serverFields)(c.GetServer(ctx, args[0]))
	})
	remove := in.verb("remove SERVER", "Remove a server, with its grants, credentials and sign-ins", func(ctx context.Context, c *client.Client, args []string) error {
		removal, err := c.DeleteServer(ctx, args[0], db.PreconditionQuery{})
		if err != nil {
			return err
		}
		in.say("Removed %s.", args[0])
		if len(removal.SignIns) == 0 {
			return nil
		}
		in.reportSignIns(removal.SignIns)
		return in.print(removal, "")
	})
	remove.Aliases = []string{"rm", "delete"}
	reconnect := in.verb("reconnect SERVER", "End a server's connections, and connect again", func(ctx context.Context, c *client.Client, args []string) error {
		return in.reportTest(c.WithLongTimeout().ReconnectServer(ctx, args[0]))
	})
	return []*cobra.Command{
		list, get, in.addServer(), in.updateServer(), remove, in.testServer(), reconnect,
		in.serverTools(), in.callServerTool(), in.approveTools(), in.serverGrants(), in.grantServer(), in.revokeServer(),
		in.serverCredentials(), in.serverOAuth(), in.exportServers(), in.importServers(),
	}
}

// reportSignIns gives each deleted sign-in a line, since each that was not revoked is left for someone to withdraw.
func (in *invocation) reportSignIns(signIns tenant.EndedSignIns) {
	for i := range signIns {
		in.say("%s", signIns[i:i+1].Summary())
	}
}

var serverListing = newListing((*client.Client).ListServers, func(l *mcpclient.List) (*[]mcpclient.Server, *string) {
	return &l.Servers, &l.NextCursor
})

// serverFlags are what add, update and test are told of a server.
type serverFlags struct {
	cmd     *cobra.Command
	typed   mcpclient.Definition
	timeout lifetime
	enabled bool
	secrets secretFlags
}

func (f *serverFlags) addTo(cmd *cobra.Command) *cobra.Command {
	f.cmd = cmd
	f.secrets.addTo(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown") {
			return fmt.Errorf("%w; if it is the server's, put -- before the command", err)
		}
		return err
	})
	choiceFlag(cmd, &f.typed.Transport, "transport", "how to reach it, if not as its URL or command suggests", mcpclient.TransportStdio, mcpclient.TransportSSE, mcpclient.TransportHTTP, "http")
	flags := cmd.Flags()
	flags.StringVar(&f.typed.URL, "url", "", "its `URL`")
	flags.StringVar(&f.typed.Command, "command", "", "the `program` to run, if not given after --")
	flags.StringArrayVar(&f.typed.Args, "arg", nil, "an `argument` of that program; may be repeated")
	flags.Var(&f.timeout, "timeout", "how long a call may take (60s unless set)")
	flags.BoolVar(&f.enabled, "enabled", true, "whether its tools can be called")
	flags.BoolVar(&f.typed.RequireUserCredentials, "require-user-credentials", false, "send only the caller's own credentials")
	flags.BoolVar(&f.typed.RequireUserGrant, "require-user-grant", false, "refuse users who have no grant of their own")
	flags.StringSliceVar(&f.typed.UserSettable, "user-settable", nil, "all the `names` of headers or variables, other than credentials, that users may set beside the server's secrets")
	allowEmpty(cmd, "arg")
	return cmd
}

// definition joins the flags to the words that follow the name: a URL, or a command line.
func (f *serverFlags) definition(ctx context.Context, in *invocation, place []string) (d mcpclient.Definition, err error) {
	d = f.typed
	d.TimeoutSec, d.Enabled = int(f.timeout), &f.enabled
	switch {
	case len(place) == 0:
	case d.Command != "" && d.URL == "":
		d.Args = append(d.Args, place...)
	case d.URL != "" || len(d.Args) > 0:
		return d, fault.Invalid("give the URL or the command once, as flags or as arguments")
	case len(place) == 1 && strings.Contains(place[0], "://"):
		d.URL = place[0]
	default:
		d.Command, d.Args = place[0], place[1:]
	}
	if d.Command != "" && (f.secrets.apiKey != "" || len(f.secrets.headers) > 0) {
		return d, fault.Invalid("a stdio server is sent no API key or header; give it a variable with --env")
	}
	if d.URL != "" && len(f.secrets.env) > 0 {
		return d, fault.Invalid("--env is for a stdio server; give this one --api-key or --header")
	}
	d.Credentials, err = f.secrets.read(ctx, in)
	return d, err
}

// placeUsage ends in "..." and so takes any number of arguments.
const placeUsage = " [URL|COMMAND]..."

func (in *invocation) addServer() *cobra.Command {
	var flags serverFlags
	cmd := in.verb("add NAME"+placeUsage, "Add an external server", func(ctx context.Context, c *client.Client, args []string) error {
		wanted, err := flags.definition(ctx, in, args[1:])
		if err != nil {
			return err
		}
		wanted.Name = args[0]
		if err := show(in, serverFields)(c.CreateServer(ctx, wanted)); err != nil {
			return err
		}
		in.say("Try it with `dewee mcp test %s`, and let an agent use it with `dewee mcp grant %[1]s --agent default`.", args[0])
		return nil
	})
	cmd.Example = `  dewee mcp add docs https://docs.example.com/mcp --api-key - < key.txt
  dewee mcp add files -- npx -y @modelcontextprotocol/server-filesystem /srv/shared`
	return flags.addTo(cmd)
}

func (in *invocation) updateServer() *cobra.Command {
	var (
		flags        serverFlags
		name         string
		unset        unsetFlags
		precondition db.Precondition
	)
	cmd := in.verb("update SERVER"+placeUsage, "Change an external server", func(ctx context.Context, c *client.Client, args []string) error {
		d, err := flags.definition(ctx, in, args[1:])
		if err != nil {
			return err
		}
		given := flags.cmd.Flags().Changed
		changed, err := c.UpdateServer(ctx, args[0], mcpclient.Change{
			Name: when(given("name"), name), Transport: when(given("transport"), d.Transport), URL: when(d.URL != "", d.URL),
			Command: when(d.Command != "", d.Command), Args: when(d.Command != "" || given("arg"), d.Args),
			TimeoutSec: when(given("timeout"), d.TimeoutSec), Enabled: when(given("enabled"), flags.enabled),
			RequireUserCredentials: when(given("require-user-credentials"), d.RequireUserCredentials),
			RequireUserGrant:       when(given("require-user-grant"), d.RequireUserGrant),
			UserSettable:           when(given("user-settable"), d.UserSettable),
			CredentialsChange:      unset.change(d.Credentials), Precondition: precondition,
		})
		if err != nil {
			return err
		}
		if changed.SecretsDropped {
			in.say("%s now leads elsewhere, so the secrets that were stored for it are deleted.", changed.Name)
		}
		in.reportSignIns(changed.SignIns)
		return in.print(changed, record(serverFields(changed)...))
	})
	cmd.Flags().StringVar(&name, "name", "", "a new `name`, which renames its tools")
	unset.addTo(cmd)
	unsetFlag(cmd, "user-settable", "let users set only credentials")
	expectedVersionFlag(cmd, &precondition.ExpectedVersion, "refuse unless the server is at this `version`")
	return flags.addTo(cmd)
}

func when[T any](given bool, value T) *T {
	if !given {
		return nil
	}
	return &value
}

func (in *invocation) testServer() *cobra.Command {
	var flags serverFlags
	cmd := in.verb("test [SERVER|URL|COMMAND]...", "Connect to a server, saved or not, and count its tools", func(ctx context.Context, c *client.Client, args []string) error {
		wanted, err := flags.definition(ctx, in, args)
		if err != nil {
			return err
		}
		if wanted.URL == "" && wanted.Command == "" {
			return fault.Invalid("name a saved server, or give a URL or a command")
		}
		if len(args) != 1 || wanted.Command != args[0] || flags.cmd.ArgsLenAtDash() == 0 {
			return in.reportTest(c.WithLongTimeout().TestUnsavedServer(ctx, wanted))
		}
		if flags.secrets.given() {
			return fault.Invalid("a saved server is tested with its stored secrets; to try others, give its URL or command")
		}
		return in.reportTest(c.WithLongTimeout().TestServer(ctx, args[0]))
	})
	cmd.Example = "  dewee mcp test files\n  dewee mcp test -- uvx mcp-server-time"
	return flags.addTo(cmd)
}

func (in *invocation) reportTest(tested mcpclient.Tested, err error) error {
	if err != nil {
		return err
	}
	if !tested.Success {
		return cmp.Or(in.print(tested, ""), in.failed(tested.Error))
	}
	return in.print(tested, fmt.Sprintf("Connected with MCP %s. Tools: %d.\n", tested.ProtocolVersion, tested.ToolCount))
}

func placeOf(s mcpclient.Server) string {
	if s.Command == "" {
		return s.URL
	}
	return shellescape.QuoteCommand(append([]string{s.Command}, s.Args...))
}

func toolCount(s mcpclient.Server) string {
	if s.HeldCount > 0 {
		return fmt.Sprintf("%d (%d held)", s.ToolCount, s.HeldCount)
	}
	return strconv.Itoa(s.ToolCount)
}

func serverRow(s mcpclient.Server) []field {
	return []field{{"Name", s.Name}, {"Transport", s.Transport}, {"Status", string(s.Status)}, {"Tools", toolCount(s)}, {"Target", placeOf(s)}}
}

func serverFields(s mcpclient.Server) []field {
	var needs []string
	if s.RequireUserGrant {
		needs = append(needs, "a grant")
	}
	if s.RequireUserCredentials {
		needs = append(needs, "credentials")
	}
	return append(append(serverRow(s), secretFields(s.Secrets)...),
		field{"Each user needs", strings.Join(needs, " and ")}, field{"Timeout", fmt.Sprintf("%d s", s.TimeoutSec)},
		field{"Users may set", strings.Join(s.UserSettable, ", ")}, field{"Error", s.Error}, field{"Defined by", s.Source},
		field{"Version", strconv.FormatInt(s.Version, 10)}, field{"ID", s.ID})
}
