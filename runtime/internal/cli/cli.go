// Package cli is the dewee command. Results go to standard output and messages
// to standard error, stored text never controls a terminal, and the exit code
// tells the kinds of failure apart.
package cli

import (
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
)

// The exit codes.
const (
	exitFailure     = 1
	exitBadInput    = 2
	exitNotAllowed  = 4
	exitMissing     = 5
	exitConflict    = 6
	exitInterrupted = 130
)

// errReported is a failure that has already been explained to the user.
var errReported = errors.New("already reported")

// Program is the dewee command with its streams.
type Program struct {
	Version string
	Stdin   io.Reader
	Stdout  io.Writer
	Stderr  io.Writer
}

// An invocation is one run of the program, with the flags that all commands share.
type invocation struct {
	Program

	server, token, tenant, configPath string
	json                              bool

	line    []string
	started bool // the command line was understood
}

// Run runs one command line, and returns the exit code.
func (p Program) Run(ctx context.Context, args []string) int {
	in := &invocation{Program: p, line: args}
	root := in.root()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		return exitInterrupted
	case errors.Is(err, errReported):
		return exitFailure
	case !in.started:
		in.say("dewee: %v (see `%s --help`)", err, cmd.CommandPath())
		return exitBadInput
	}
	in.say("dewee: %v", err)
	return exitCode(err)
}

func exitCode(err error) int {
	failure, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return exitFailure
	}
	switch failure.Kind {
	case fault.KindInvalid, fault.KindTooLarge:
		return exitBadInput
	case fault.KindUnauthenticated, fault.KindForbidden:
		return exitNotAllowed
	case fault.KindNotFound:
		return exitMissing
	case fault.KindConflict:
		return exitConflict
	default:
		return exitFailure
	}
}

func (in *invocation) root() *cobra.Command {
	root := noun("dewee", "Run and manage Dewee, a self-hosted MCP server",
		in.up(),
		in.serve(),
		in.check(),
		in.backup(),
		in.restore(),
		in.doctor(),
		in.version(),
		in.tenants(),
		in.members(),
		in.agents(),
		in.conversations(),
		in.keys(),
		in.apps(),
		in.oauthClients(),
		in.memory(),
		in.skills(),
		in.web(),
		in.workflows(),
		in.traces(),
		in.audit(),
		in.mcp(),
		in.providers(),
	)
	root.Version = in.Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(in.Stdin)
	root.SetOut(in.Stdout)
	root.SetErr(in.Stderr)

	flags := root.PersistentFlags()
	flags.StringVar(&in.server, "server", "", "the instance's `URL` (default $DEWEE_SERVER, then the local instance)")
	flags.StringVar(&in.token, "token", "", "an API `key` or the gateway token (default $DEWEE_API_KEY, then $GOCLAW_GATEWAY_TOKEN)")
	flags.StringVar(&in.tenant, "tenant", "", "the `workspace` that the gateway token acts in, by slug or id (default $DEWEE_TENANT_ID)")
	flags.StringVar(&in.configPath, "config", "", "the config `file` (default $GOCLAW_CONFIG)")
	flags.BoolVar(&in.json, "json", false, "print results as JSON")
	return root
}

// noun groups commands. Unlike cobra's own groups, it fails on an unknown verb.
func noun(name, summary string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fault.Invalid("unknown command %q; did you mean %q?", args[0], near[0])
			}
		}
		return cobra.NoArgs(cmd, args)
	}
	cmd.AddCommand(verbs...)
	return cmd
}

// command makes a command that takes the arguments that its usage line names:
// one for each word, where [WORD] is optional and WORD... may repeat.
func (in *invocation) command(usage, summary string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: usage, Short: summary, Args: argumentsOf(usage),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFlags(cmd, in.line); err != nil {
				return err
			}
			in.started = true
			return run(cmd.Context(), args)
		},
	}
}

// verb makes a command that calls the API.
func (in *invocation) verb(usage, summary string, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	return in.command(usage, summary, func(ctx context.Context, args []string) error {
		c, err := in.connect(ctx)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(ctx, c, args)
	})
}

func (in *invocation) version() *cobra.Command {
	type build struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}
	return in.command("version", "Print the version", func(context.Context, []string) error {
		this := build{in.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return in.print(this, "dewee "+this.Version+" ("+this.Go+", "+this.Platform+")\n")
	})
}
