package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const mayBeEmpty = "may-be-empty"

// rejectEmptyFlags fails if args give one of cmd's flags an empty value. An empty value usually
// comes from an unset variable in a script. The command would take it for the default, and act on
// another workspace, on shared memory, or with no key.
func rejectEmptyFlags(cmd *cobra.Command, args []string) error {
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if _, allowed := flag.Annotations[mayBeEmpty]; allowed || strings.TrimSpace(value) != "" {
			return nil
		}
		otherwise := "leave it out"
		if flags.Lookup("unset-"+flag.Name) != nil {
			otherwise = "remove the stored one with --unset-" + flag.Name
		}
		return fmt.Errorf("--%s is empty, perhaps from a variable that is not set; give it a value, or %s", flag.Name, otherwise)
	})
}

// allowEmpty exempts flags from rejectEmptyFlags, because the empty string is a valid value for them.
func allowEmpty(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.Flags().SetAnnotation(name, mayBeEmpty, nil))
	}
}

// unsetFlag adds --unset-NAME, which sets --NAME to the empty string on purpose.
func unsetFlag(cmd *cobra.Command, name, summary string) {
	cmd.Flags().BoolFunc("unset-"+name, summary, func(raw string) error {
		if unset, err := strconv.ParseBool(raw); !unset {
			return err
		}
		return cmd.Flags().Set(name, "")
	})
}
