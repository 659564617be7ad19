package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
)

// expectedVersionFlag adds --expected-version for a request body, where nil means not given.
func expectedVersionFlag(cmd *cobra.Command, version **int, summary string) {
	versionFlag(cmd, summary, func(number int) { *version = &number })
}

// expectedVersionQueryFlag adds --expected-version for a query, where 0 means not given.
func expectedVersionQueryFlag(cmd *cobra.Command, version *int, summary string) {
	versionFlag(cmd, summary, func(number int) { *version = number })
}

func versionFlag(cmd *cobra.Command, summary string, set func(int)) {
	cmd.Flags().Func("expected-version", summary, func(raw string) error {
		number, err := strconv.Atoi(raw)
		if err != nil || number < 1 {
			return errors.New("give a version, which is a whole number from 1")
		}
		set(number)
		return nil
	})
}
