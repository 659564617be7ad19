package caddymodule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// DefaultUpstream is where `dewee serve` listens unless told otherwise.
const DefaultUpstream = "127.0.0.1:18790"

// hostName allows underscores, which Compose service names may have.
var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

// An Address is where a runtime listens, as arguments for [net.Dial].
type Address struct {
	Network string // "tcp" or "unix"
	Address string
}

// hasHostName reports whether the host is a DNS name, which may resolve to several runtimes.
func (a Address) hasHostName() bool {
	_, err := netip.ParseAddrPort(a.Address)
	return a.Network == "tcp" && err != nil
}

// ParseUpstreams parses a comma-separated list of host:port and unix//absolute/path.sock entries.
// An empty list means [DefaultUpstream]. An error gives the entry's position and not its text,
// because a URL entered by mistake may contain a password.
func ParseUpstreams(list string) ([]Address, error) {
	if strings.TrimSpace(list) == "" {
		list = DefaultUpstream
	}
	var addresses []Address
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		address, ok := parseAddress(entry)
		if !ok {
			return nil, fmt.Errorf("upstream %d must be host:port, with no scheme or path, or unix//absolute/path.sock", len(addresses)+1)
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 {
		return nil, errors.New("the list names no upstream")
	}
	return addresses, nil
}

func parseAddress(entry string) (Address, bool) {
	if path, ok := strings.CutPrefix(entry, "unix//"); ok {
		return Address{"unix", "/" + path}, path != "" && !strings.ContainsFunc(path, isControl)
	}
	host, port, err := net.SplitHostPort(entry)
	if err != nil {
		return Address{}, false
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return Address{}, false
	}
	_, err = netip.ParseAddr(host)
	return Address{"tcp", entry}, err == nil || hostName.MatchString(host)
}
