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

// clientParameters are DSN parameters that hosting providers add for other client libraries. The
// driver would send them to the server as settings, which the server would reject.
var clientParameters = []string{
	"channel_binding", "sslcompression", "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", // libpq's
	"pgbouncer", "connection_limit", "pool_timeout", // Prisma's
	"supa", // Supabase's tag
}

// privateDomains resolve only on a private network, never in the public DNS.
var privateDomains = []string{".localhost", ".local", ".internal", ".svc", ".flycast", ".flympg.net"}

// A postgresServer holds the address and connection settings of a PostgreSQL server.
type postgresServer struct {
	pq.Config

	// unverified becomes Status.Unverified.
	unverified bool
}

func parseDSN(dsn string) (postgresServer, error) {
	cfg, err := pq.NewConfig(dsn)
	if err != nil {
		if strings.HasPrefix(err.Error(), "pq: environment variable") {
			return postgresServer{}, err
		}
		// The driver's other errors quote the DSN, including its password.
		return postgresServer{}, errors.New("it is not a PostgreSQL connection string; write postgres://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded")
	}
	cfg.Host = strings.Trim(cfg.Host, "[]") // the driver keeps the brackets of an IPv6 address with no port
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, connectTimeout)
	cfg.ApplicationName = cmp.Or(cfg.ApplicationName, "dewee")
	// This sends a statement and its parameters in one round trip. With two, a pooler could move
	// the client to another session in between.
	cfg.BinaryParameters = true

	server := postgresServer{Config: cfg}
	if cfg.Runtime["channel_binding"] == "require" {
		server.replaceChannelBinding()
	}
	for _, name := range clientParameters {
		delete(server.Runtime, name)
	}
	return server, nil
}

// replaceChannelBinding turns on certificate verification, because the driver does not support channel
// binding. A private name stays unverified, since no public authority issues certificates for one.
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

// mayOmitTLS reports whether it is acceptable to connect to a server that offers no TLS: the DSN
// does not ask for TLS, and no traffic leaves the private network.
func (s *postgresServer) mayOmitTLS(ctx context.Context) bool {
	if s.SSLMode != "" || s.SSLRootCert != "" || s.SSLCert != "" || !s.hasPrivateNames() {
		return false
	}
	return !slices.ContainsFunc(s.hosts(), func(host string) bool {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return err != nil || slices.ContainsFunc(addresses, isPublic)
	})
}

// hasPrivateNames reports whether every host is a private name or address. It does not resolve
// them, since a forged DNS answer could give a public name a private address.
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

// hosts lists the names or addresses that the driver dials.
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
