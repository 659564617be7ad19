package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const mayBeEmpty = "may-be-empty"

// refuseEmptyFlags looks through a command line that cmd has parsed. An empty value is most
// often a script's unset variable, and would pass for the default: another workspace,
// shared memory, or no key.
func refuseEmptyFlags(cmd *cobra.Command, line []string) error {
	typed := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	typed.AddFlagSet(cmd.Flags())
	return typed.ParseAll(line, func(flag *pflag.Flag, value string) error {
		if _, allowed := flag.Annotations[mayBeEmpty]; allowed || strings.TrimSpace(value) != "" {
			return nil
		}
		otherwise := "leave it out"
		if typed.Lookup("unset-"+flag.Name) != nil {
			otherwise = "remove the stored one with --unset-" + flag.Name
		}
		return fmt.Errorf("--%s is empty, perhaps from a variable that is not set; give it a value, or %s", flag.Name, otherwise)
	})
}

// allowEmpty marks flags for which the empty text is a value like any other.
func allowEmpty(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.Flags().SetAnnotation(name, mayBeEmpty, nil))
	}
}

// unsetFlag adds --unset-NAME, which gives a flag the empty value on purpose.
func unsetFlag(cmd *cobra.Command, name, summary string) {
	cmd.Flags().BoolFunc("unset-"+name, summary, func(typed string) error {
		if unset, err := strconv.ParseBool(typed); !unset {
			return err
		}
		return cmd.Flags().Set(name, "")
	})
}
