package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
)

// expectedVersionFlag adds --expected-version, which leaves version nil unless it is given.
func expectedVersionFlag(cmd *cobra.Command, version **int, summary string) {
	cmd.Flags().Func("expected-version", summary, func(typed string) error {
		number, err := strconv.Atoi(typed)
		if err != nil || number < 1 {
			return errors.New("give a version, which is a whole number from 1")
		}
		*version = &number
		return nil
	})
}

// atVersion adds an expected version, if there is one, to the path of a DELETE.
func atVersion(path string, version *int) string {
	if version == nil {
		return path
	}
	return withQuery(path, map[string]string{"expected_version": strconv.Itoa(*version)})
}
