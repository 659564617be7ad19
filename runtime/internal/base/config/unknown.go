package config

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// RefuseUnknown names each GOCLAW_* variable that is set and that nothing reads: it is
// neither a setting nor a ${NAME} in the config file. A start goes on in spite of these.
func RefuseUnknown(configPath string) error {
	file, _ := os.ReadFile(cmp.Or(configPath, os.Getenv(configVariable))) // Load reports a file that is missing
	known := Variables()
	var found problems
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "GOCLAW_") && value != "" && !slices.Contains(known, name) && !strings.Contains(string(file), "${"+name+"}") {
			found.add("%s is not a known setting (the nearest is %s)", name, nearest(name, known))
		}
	}
	return found.err()
}
