// Package egress is the one way out for a URL that a tenant or a remote party
// supplies. It connects only to public addresses and to those that the operator
// has listed. The address that is checked is the one that is dialled, so neither
// a redirect nor a name that changes its answer gets round it; for the same
// reason, no proxy from the environment is used.
package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// CodeRefused is the code of the fault for an address that is not allowed.
const CodeRefused = "address_not_allowed"

const (
	lookupTimeout = 5 * time.Second
	// dialTimeout is for each address of a name, and maxAddresses of them are tried.
	dialTimeout  = 5 * time.Second
	maxAddresses = 6
)

// Resolver finds the addresses of a name, as *net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Options configure a Guard. The zero value reaches public addresses only.
type Options struct {
	// AllowedHosts are names, addresses and CIDR ranges, each with an optional
	// port. An entry that CheckAllowedHosts refuses allows nothing.
	AllowedHosts []string
	// Resolver and Dial are the system's, if nil. Dial is given an address, never a name.
	Resolver Resolver
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

// Guard checks URLs and makes connections. It is safe for concurrent use.
type Guard struct {
	allowed  []allowance
	resolver Resolver
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
	pool     *http.Transport
}

// New returns a Guard with a pool of connections of its own.
func New(options Options) *Guard {
	g := &Guard{resolver: options.Resolver, dial: options.Dial}
	if g.resolver == nil {
		g.resolver = net.DefaultResolver
	}
	if g.dial == nil {
		g.dial = new(net.Dialer).DialContext
	}
	for _, entry := range options.AllowedHosts {
		if allowed, ok := parseAllowance(entry); ok {
			g.allowed = append(g.allowed, allowed)
		}
	}
	g.pool = newPool(g.connect)
	return g
}

var (
	// oddNumber matches hosts such as 2130706433 and 0x7f.1, which some resolvers read as addresses.
	oddNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
	// localName matches the names that are set aside for private networks.
	localName = regexp.MustCompile(`(^|\.)(localhost|local|internal|home\.arpa)$`)
)

// CheckURL gives an early, clear refusal of a URL that could not be fetched. It
// connects to nothing. A public name that does not resolve just now passes,
// since every connection is checked again.
func (g *Guard) CheckURL(ctx context.Context, rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return errNotHTTP
	}
	if err := checkForm(u); err != nil {
		return err
	}
	port, err := parsePort(portOf(u))
	if err != nil {
		return err
	}
	host := canonicalName(u.Hostname())
	_, err = g.addresses(ctx, host, port)
	switch {
	case fault.Is(err, fault.KindInvalid):
		return err
	case err != nil && localName.MatchString(host) && !g.listsName(host, port):
		return refusal(host)
	}
	return ctx.Err()
}

var errNotHTTP = fault.Invalid("the URL must start with http:// or https:// and name a host")

func checkForm(u *url.URL) error {
	if (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return errNotHTTP
	}
	if u.User != nil {
		return fault.Invalid("the URL must hold no user name or password; send credentials in a header")
	}
	return nil
}

// addresses returns those addresses of a canonical host that may be dialled: at least one.
func (g *Guard) addresses(ctx context.Context, host string, port uint16) ([]netip.Addr, error) {
	found, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	var permitted []netip.Addr
	for _, address := range found {
		address = address.Unmap()
		covers := func(a allowance) bool { return a.coversAddress(address, port) }
		if isPublic(address) || g.listsName(host, port) || slices.ContainsFunc(g.allowed, covers) {
			permitted = append(permitted, address)
		}
	}
	if len(permitted) == 0 {
		return nil, refusal(host)
	}
	return permitted, nil
}

func (g *Guard) listsName(host string, port uint16) bool {
	return slices.ContainsFunc(g.allowed, func(a allowance) bool { return a.coversName(host, port) })
}

// refusal does not say which address a name has: that would map the private network.
func refusal(host string) error {
	return fault.New(fault.KindInvalid, CodeRefused,
		"%s is a loopback, private or reserved address; the operator can allow it in GOCLAW_MCP_ALLOWED_HOSTS", host)
}

func (g *Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	if oddNumber.MatchString(host) {
		return nil, fault.Invalid("%s is neither a host name nor an IP address in its usual form", host)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := g.resolver.LookupNetIP(ctx, "ip", host)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		// The original names the instance's DNS server.
		err = &net.DNSError{Name: host, Err: "the name does not resolve", IsNotFound: failure.IsNotFound, IsTimeout: failure.IsTimeout}
	}
	return found, err
}

// connect dials the first permitted address of a host that answers.
func (g *Guard) connect(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	port, err := parsePort(portText)
	if err != nil {
		return nil, err
	}
	addresses, err := g.addresses(ctx, canonicalName(host), port)
	if err != nil {
		return nil, err
	}
	var first error
	for _, address := range alternate(addresses) {
		attempt, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err := g.dial(attempt, network, netip.AddrPortFrom(address, port).String())
		cancel()
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// alternate brings the other address family up to second place, so that a
// broken IPv6 route costs one timeout.
func alternate(addresses []netip.Addr) []netip.Addr {
	if other := slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.Is4() != addresses[0].Is4() }); other > 1 {
		addresses[1], addresses[other] = addresses[other], addresses[1]
	}
	return addresses[:min(len(addresses), maxAddresses)]
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fault.Invalid("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

var names = idna.New(idna.MapForLookup(), idna.StrictDomainName(false))

// canonicalName spells a host as net/http dials it, in lower case and with no final dot.
func canonicalName(host string) string {
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	if ascii, err := names.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
