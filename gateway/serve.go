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
	// A parent that dies takes stderr with it; that must not cut the grace short.
	signal.Ignore(syscall.SIGPIPE)

	if err := start(s); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		go paceCollector()
	}

	if s.Supervised {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error too means that the parent is gone
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
	}
	select {}
}

func start(s settings) error {
	config, err := prepare(s, s.listeners())
	if err != nil {
		return err
	}
	if s.Domain != "" {
		caddy.DefaultStorage = &certmagic.FileStorage{Path: s.DataDir}
	}
	return caddy.Load(config, true)
}

// checkSettings fails as a start would, except that the gateway which is to be
// replaced may still have the ports.
func checkSettings() error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	_, err = prepare(s, []listener{{envListen, net.JoinHostPort(s.BindHost, "0")}})
	return err
}

// prepare returns Caddy's configuration, if the listeners and the data directory can be used.
func prepare(s settings, listeners []listener) ([]byte, error) {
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

// caddyConfig returns the embedded Caddyfile, filled in, as Caddy's JSON.
func caddyConfig(s settings) ([]byte, error) {
	var caddyfile bytes.Buffer
	if err := template.Must(template.New("Caddyfile").Parse(caddyfileTemplate)).Execute(&caddyfile, s); err != nil {
		return nil, err
	}
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(caddyfile.Bytes(), nil)
	return config, err
}

// checkWritable fails now rather than in the background, when a certificate arrives.
func checkWritable(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var trial string
		if trial, err = os.MkdirTemp(dir, "trial"); err == nil {
			err = os.Remove(trial)
		}
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
