package deploy

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func inRepository(path string) string { return filepath.Join(harness.Root(), path) }

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NoError(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o755))
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		testenv.Missing(t, name, "install it; .ci/run names the package")
	}
	return path
}

// withFake returns an environment in which the command of this name is the shell script.
func withFake(t *testing.T, name, script string) harness.Env {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "bin", name), "#!/bin/sh\n"+script)
	return harness.Env{"PATH": filepath.Join(dir, "bin") + ":" + os.Getenv("PATH"), "STATE": dir}
}

// wantRefusal checks for a failure with a one-line message that names the setting. It ignores the
// last line that make adds.
func wantRefusal(t *testing.T, output harness.Output, setting string) {
	t.Helper()
	message, _, _ := strings.Cut(output.Stderr, "make: ***")
	message = strings.TrimSpace(message)
	if output.ExitCode == 0 || strings.Contains(message, "\n") || !strings.Contains(message, setting) {
		t.Errorf("want a failure in one line that names %s, got exit code %d and:\n%s", setting, output.ExitCode, output.Stderr)
	}
}

func randomBytes() []byte {
	bytes := make([]byte, 32)
	rand.Read(bytes)
	return bytes
}

func randomHex() string { return hex.EncodeToString(randomBytes()) }

// assignments reads NAME=value entries, and ignores any others.
func assignments(entries []string) harness.Env {
	env := harness.Env{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

func envFile(env harness.Env) string {
	var file strings.Builder
	for name, value := range env {
		file.WriteString(name + "=" + value + "\n")
	}
	return file.String()
}
