package main

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"time"
)

const healthTimeout = 2 * time.Second

// A listener is an address that the gateway serves, and the setting that chose it.
type listener struct {
	setting string
	address string
}

// listeners returns the addresses to serve. The first is the one that proxies to the runtime.
func (s settings) listeners() []listener {
	newListener := func(setting string, port uint16) listener {
		return listener{setting, net.JoinHostPort(s.BindHost, strconv.Itoa(int(port)))}
	}
	if s.Domain == "" {
		return []listener{newListener(envListen, s.ListenPort)}
	}
	return []listener{newListener(envHTTPSPort, s.HTTPSPort), newListener(envHTTPPort, s.HTTPPort)}
}

// checkFree fails if the address is in use. Caddy would not: it binds with SO_REUSEPORT, so a
// second gateway would silently share the port and take half of the connections.
func (l listener) checkFree() error {
	ln, err := net.Listen("tcp", l.address)
	if err != nil {
		return fmt.Errorf("%s: %w", l.setting, err)
	}
	return ln.Close()
}

// checkHealth connects to the gateway that the same environment variables describe. Dialling an
// empty or unspecified host reaches the local system.
func checkHealth() error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	conn, err := net.DialTimeout("tcp", s.listeners()[0].address, healthTimeout)
	if err != nil {
		return err
	}
	return conn.Close()
}
