package config

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// RefuseUnknown returns an error listing each GOCLAW_* variable that is set but is neither a
// setting nor a ${NAME} in the config file. Such variables do not stop the runtime from starting.
func RefuseUnknown(configPath string) error {
	file, _ := os.ReadFile(cmp.Or(configPath, os.Getenv(configVariable))) // Load reports a missing file
	known := Variables()
	var errs problems
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "GOCLAW_") && value != "" && !slices.Contains(known, name) && !strings.Contains(string(file), "${"+name+"}") {
			errs.add("%s is not a known setting (the nearest is %s)", name, nearest(name, known))
		}
	}
	return errs.err()
}
