package egress

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var (
	// globalIPv6 is the IPv6 range allocated for the public Internet.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 addresses reach the IPv4 address in their last four bytes from an IPv6-only network.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")

	nonPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("10.0.0.0/8"),       // private
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT, and overlay networks
		netip.MustParsePrefix("127.0.0.0/8"),      // loopback
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("169.254.0.0/16"),   // link-local, and cloud metadata
		netip.MustParsePrefix("172.16.0.0/12"),    // private
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("192.168.0.0/16"),   // private
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("224.0.0.0/3"),      // multicast, reserved and broadcast
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4, which carries any IPv4 address
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// isPublic reports whether an address is on the public Internet. The caller must Unmap it first. An
// address with a zone matches no prefix, so it is not public.
func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(nonPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}

// allowRule is one entry of GOCLAW_MCP_ALLOWED_HOSTS: a host name or a network.
type allowRule struct {
	name    string
	network netip.Prefix
	port    uint16 // 0 matches any port
}

func (a allowRule) matchesName(name string, port uint16) bool {
	return a.name != "" && a.name == name && (a.port == 0 || a.port == port)
}

func (a allowRule) matchesAddress(address netip.Addr, port uint16) bool {
	return a.network.Contains(address) && (a.port == 0 || a.port == port)
}

// CheckAllowedHosts returns an error for the first invalid entry. The message is meant to follow
// the setting's name.
func CheckAllowedHosts(entries []string) error {
	for i, entry := range entries {
		if _, ok := parseAllowRule(entry); !ok {
			return fmt.Errorf("must list host names, IP addresses or CIDR ranges, each with an optional port and no scheme or wildcard (entry %d is not one)", i+1)
		}
	}
	return nil
}

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

func parseAllowRule(entry string) (rule allowRule, ok bool) {
	host := strings.TrimSpace(entry)
	if name, port, err := net.SplitHostPort(host); err == nil {
		if rule.port, err = parsePort(port); err != nil {
			return rule, false
		}
		host = name
	}
	host = strings.Trim(host, "[]")
	if address, err := netip.ParseAddr(host); err == nil {
		rule.network = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return rule, address.Zone() == ""
	}
	if network, err := netip.ParsePrefix(host); err == nil {
		rule.network = network
		return rule, !network.Addr().Is4In6() // addresses are unmapped before matching, so this would match none
	}
	rule.name = canonicalName(host)
	return rule, hostName.MatchString(rule.name) && !numericHost.MatchString(rule.name)
}

// IsLoopback reports whether a URL's host is localhost or a loopback address. It does no DNS lookup.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
