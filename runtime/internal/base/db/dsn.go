package db

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/lib/pq"
)

// clientParameters are what hosts put in their URLs for other clients. The driver
// would send them to the server as settings, and the server would refuse them.
var clientParameters = []string{
	"channel_binding", "sslcompression", "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", // libpq's
	"pgbouncer", "connection_limit", "pool_timeout", // Prisma's
	"supa", // Supabase's tag
}

// privateDomains are resolved by a private network, and never by the public DNS.
var privateDomains = []string{".localhost", ".local", ".internal", ".svc", ".flycast", ".flympg.net"}

// A postgresServer is where PostgreSQL is, and how to connect to it.
type postgresServer struct {
	pq.Config

	// unverified is Condition.Unverified.
	unverified bool
}

func parseDSN(dsn string) (postgresServer, error) {
	settings, err := pq.NewConfig(dsn)
	if err != nil {
		if strings.HasPrefix(err.Error(), "pq: environment variable") {
			return postgresServer{}, err
		}
		// The driver's other errors quote the DSN, password and all.
		return postgresServer{}, errors.New("it is not a PostgreSQL connection string; write postgres://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded")
	}
	settings.Host = strings.Trim(settings.Host, "[]") // left by the driver on an IPv6 address with no port
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	settings.ApplicationName = cmp.Or(settings.ApplicationName, "dewee")
	// A statement then travels with its parameters. Sent apart, they take two round
	// trips, between which a pooler may move the client to another session.
	settings.BinaryParameters = true

	server := postgresServer{Config: settings}
	if settings.Runtime["channel_binding"] == "require" {
		server.replaceChannelBinding()
	}
	for _, name := range clientParameters {
		delete(server.Runtime, name)
	}
	return server, nil
}

// replaceChannelBinding guards against an impostor by checking the server's certificate,
// since the driver has no channel binding. No public authority certifies a private name.
func (s *postgresServer) replaceChannelBinding() {
	switch {
	case s.SSLMode == pq.SSLModeVerifyCA || s.SSLMode == pq.SSLModeVerifyFull:
	case s.SSLRootCert != "":
		s.SSLMode = pq.SSLModeVerifyCA
	case !s.hasPrivateNames():
		s.SSLMode = pq.SSLModeVerifyFull
	default:
		s.SSLMode, s.unverified = cmp.Or(s.SSLMode, pq.SSLModeRequire), true
	}
}

// mayOmitTLS reports whether a server that offers no TLS can be used all the same:
// the DSN does not ask for TLS, and no traffic leaves the private network.
func (s *postgresServer) mayOmitTLS(ctx context.Context) bool {
	if s.SSLMode != "" || s.SSLRootCert != "" || s.SSLCert != "" || !s.hasPrivateNames() {
		return false
	}
	return !slices.ContainsFunc(s.hosts(), func(host string) bool {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return err != nil || slices.ContainsFunc(addresses, isPublic)
	})
}

// hasPrivateNames goes by the names alone, since whoever forges a DNS answer can
// give a public name a private address.
func (s *postgresServer) hasPrivateNames() bool {
	return !slices.ContainsFunc(s.hosts(), func(host string) bool {
		if address, err := netip.ParseAddr(host); err == nil {
			return isPublic(address)
		}
		name := strings.ToLower(strings.TrimSuffix(host, "."))
		socket := strings.HasPrefix(name, "/")
		return !socket && strings.Contains(name, ".") &&
			!slices.ContainsFunc(privateDomains, func(domain string) bool { return strings.HasSuffix(name, domain) })
	})
}

// hosts lists what the driver dials.
func (s *postgresServer) hosts() (hosts []string) {
	for _, h := range append([]pq.ConfigMultihost{{Host: s.Host, Hostaddr: s.Hostaddr}}, s.Multi...) {
		if h.Hostaddr.IsValid() {
			h.Host = h.Hostaddr.String()
		}
		hosts = append(hosts, h.Host)
	}
	return hosts
}

func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	return !address.IsLoopback() && !address.IsPrivate()
}
