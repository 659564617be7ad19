package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// argsFromUsage returns a check of the arguments that a usage line names. See invocation.command.
func argsFromUsage(usage string) cobra.PositionalArgs {
	names := strings.Fields(usage)[1:]
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "[") })
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(required):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(required[len(args)], "..."))
		case len(args) > len(names) && !strings.HasSuffix(usage, "..."):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		case slices.Contains(args, ""):
			return errors.New("an argument is empty")
		}
		return nil
	}
}

// choiceFlag adds a flag whose values the help lists and the shell completes.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, summary string, choices ...string) {
	cmd.Flags().Var(choice[T]{value, choices}, name, summary+": "+strings.Join(choices, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

type choice[T ~string] struct {
	value   *T
	choices []string
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return "string" }

func (c choice[T]) Set(raw string) error {
	raw = strings.ToLower(raw)
	if !slices.Contains(c.choices, raw) {
		return errors.New("choose one of " + strings.Join(c.choices, ", "))
	}
	*c.value = T(raw)
	return nil
}

// argOrFlag returns a value that may be given as the only argument, or else as a flag.
func argOrFlag(args []string, flag string) string { return cmp.Or(strings.Join(args, ""), flag) }

// seconds is a flag that holds a duration in seconds. It accepts forms such as 3600, 12h and 90d.
type seconds int64

func (l *seconds) String() string { return strconv.FormatInt(int64(*l), 10) }
func (l *seconds) Type() string   { return "duration" }

func (l *seconds) Set(raw string) error {
	*l = 0 // so that a bad value cannot leave an earlier one in place
	unit := time.Second
	count, isDays := strings.CutSuffix(raw, "d")
	if isDays {
		unit = 24 * time.Hour
	}
	if n, err := strconv.ParseInt(count, 10, 32); err == nil {
		*l = seconds(n * int64(unit/time.Second))
	} else if duration, err := time.ParseDuration(raw); err == nil {
		*l = seconds(duration / time.Second)
	}
	if *l < 1 {
		return errors.New("give at least a second, as in 3600, 12h or 90d")
	}
	return nil
}
