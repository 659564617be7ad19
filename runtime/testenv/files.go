package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// WriteFile writes a file with mode 0600, creating its parent folders, and returns its path.
func WriteFile(tb testing.TB, path, content string) string {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// WriteFiles writes files, a map from name to content, into dir and returns dir.
func WriteFiles(tb testing.TB, dir string, files map[string]string) string {
	tb.Helper()
	for name, content := range files {
		WriteFile(tb, filepath.Join(dir, name), content)
	}
	return dir
}

// TempFile returns the path of a new file that lasts as long as the test.
func TempFile(tb testing.TB, content string) string {
	tb.Helper()
	return WriteFile(tb, filepath.Join(tb.TempDir(), "file"), content)
}
