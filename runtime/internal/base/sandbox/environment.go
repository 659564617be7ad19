package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A child inherits only these variables. They let it find programs, and let a package manager reach
// its registry from this network.
var (
	plainVariables       = []string{"PATH", "LANG", "LC_ALL", "TZ", "NO_PROXY", "no_proxy", "UV_NATIVE_TLS"}
	certificateVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"}
	addressVariables     = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
		"NPM_CONFIG_REGISTRY", "npm_config_registry", "PIP_INDEX_URL", "UV_DEFAULT_INDEX",
	}
)

type variables map[string]string

func minimalEnv(extra map[string]string) variables {
	env := variables{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	for _, name := range slices.Concat(plainVariables, certificateVariables, addressVariables) {
		value := os.Getenv(name)
		hasPassword := slices.Contains(addressVariables, name) && strings.Contains(value, "@")
		if value != "" && !hasPassword {
			env[name] = value
		}
	}
	maps.Copy(env, extra)
	return env
}

// environ returns the variables as NAME=value entries, with HOME and TMPDIR defaulting to home.
func (v variables) environ(home string) []string {
	all := variables{"HOME": home, "TMPDIR": filepath.Join(home, tempFolder)}
	maps.Copy(all, v)
	var entries []string
	for name, value := range all {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}

// searchPath splits a PATH. It drops relative folders, since a child has another working directory.
func searchPath(path string) []string {
	return slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

const tempFolder = "tmp"

func (s *Sandbox) newHome(files map[string]string) (string, error) {
	if err := os.MkdirAll(s.Homes, 0o700); err != nil {
		return "", err
	}
	// In a shared temporary folder, another user may have created Homes first.
	var stat syscall.Stat_t
	if err := syscall.Lstat(s.Homes, &stat); err != nil || int(stat.Uid) != os.Geteuid() {
		return "", errors.New(s.Homes + " belongs to another user")
	}
	home, err := os.MkdirTemp(s.Homes, "")
	if err != nil {
		return "", err
	}
	err = os.Mkdir(filepath.Join(home, tempFolder), 0o700)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	if err != nil {
		removeHome(home)
	}
	return home, err
}

// removeHome deletes a home, including read-only folders such as package caches.
func removeHome(home string) {
	if os.RemoveAll(home) == nil {
		return
	}
	_ = filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	os.RemoveAll(home)
}
