package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"text/template"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/certmagic"
)

//go:embed Caddyfile
var caddyfileTemplate string

// serve returns only if the gateway cannot start. Caddy ends the process, once
// the calls in flight have finished or the grace period is over.
func serve() error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	caddy.TrapSignals()
	// If `dewee up` dies, a write to stderr raises SIGPIPE, which must not cut the shutdown short.
	signal.Ignore(syscall.SIGPIPE)

	if err := start(s); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		go tuneGC()
	}

	if s.Supervised {
		_, _ = io.Copy(io.Discard, os.Stdin) // blocks until `dewee up` closes the pipe or dies
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
	}
	select {}
}

func start(s settings) error {
	config, err := prepareConfig(s, s.listeners())
	if err != nil {
		return err
	}
	if s.Domain != "" {
		caddy.DefaultStorage = &certmagic.FileStorage{Path: s.DataDir}
	}
	return caddy.Load(config, true)
}

// checkSettings reports the errors that a start would. It does not test the configured ports,
// because the gateway that is about to be replaced may still hold them.
func checkSettings() error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	_, err = prepareConfig(s, []listener{{envListen, net.JoinHostPort(s.BindHost, "0")}})
	return err
}

// prepareConfig checks that the listeners and the data directory are usable, and returns Caddy's config.
func prepareConfig(s settings, listeners []listener) ([]byte, error) {
	for _, l := range listeners {
		if err := l.checkFree(); err != nil {
			return nil, err
		}
	}
	if s.Domain != "" {
		if err := checkWritable(s.DataDir); err != nil {
			return nil, fmt.Errorf("%s: cannot keep certificates in %q: %w", envDataDir, s.DataDir, err)
		}
	}
	return caddyConfig(s)
}

// caddyConfig fills in the embedded Caddyfile and converts it to Caddy's JSON.
func caddyConfig(s settings) ([]byte, error) {
	var caddyfile bytes.Buffer
	if err := template.Must(template.New("Caddyfile").Parse(caddyfileTemplate)).Execute(&caddyfile, s); err != nil {
		return nil, err
	}
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(caddyfile.Bytes(), nil)
	return config, err
}

// checkWritable finds an unusable directory at startup, instead of when a certificate arrives.
func checkWritable(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var tempDir string
		if tempDir, err = os.MkdirTemp(dir, "trial"); err == nil {
			err = os.Remove(tempDir)
		}
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
