package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
)

const (
	healthPath = "/health"

	// Certificates are renewed when a third of their lifetime is left (four hours, for Caddy's own
	// CA). Renewal is overdue once the time left is under both a sixth of the lifetime and two weeks.
	overdueDivisor = 6
	overdueWindow  = 14 * 24 * time.Hour

	adviceRenew = "Renewal is failing. Read the gateway's log, and see that the name resolves to it and that ports 80 and 443 reach it; " +
		"if something in front ends TLS, renew the certificate there."
	adviceName = "Set DEWEE_GATEWAY_DOMAIN to this name, or add the name where TLS ends. " +
		"A new certificate needs the name to resolve to the gateway, and ports 80 and 443 to reach it."
)

// connection checks that the connection to the origin is secure and that an instance responds.
func (c *checker) connection(ctx context.Context) (results []Result, reached bool) {
	health := c.do(ctx, get(healthPath))
	if health.err != nil {
		return []Result{c.unreachable(health.err)}, false
	}
	alive := checkHealth(health).named(healthPath)
	return []Result{c.certificate(health.tls, time.Now()).named("certificate"), alive}, alive.Status == Pass
}

func (c *checker) unreachable(err error) Result {
	if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return c.badCertificate(certErr).named("certificate")
	}
	// A server with no certificate for the name sends a TLS alert, which has no exported type.
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "remote error" {
		return resultf(Fail, "the server offers none for %s (%v)", c.Origin.Hostname(), opErr.Err).advise(adviceName).named("certificate")
	}
	advice := "See that the instance is running, that the port is the gateway's (DEWEE_GATEWAY_LISTEN), and that no firewall is in the way."
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		advice = "Correct the name, or add a DNS record for it that points to the gateway."
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		advice = "This port does not speak TLS. Check it with http://, or set DEWEE_GATEWAY_DOMAIN to serve HTTPS."
	}
	return resultf(Fail, "%s", clip(err.Error())).advise(advice).named("connection")
}

func (c *checker) badCertificate(certErr *tls.CertificateVerificationError) Result {
	leaf := certErr.UnverifiedCertificates[0]
	switch now := time.Now(); {
	case now.After(leaf.NotAfter):
		return resultf(Fail, "expired %s", formatTime(leaf.NotAfter)).advise(adviceRenew)
	case now.Before(leaf.NotBefore):
		return resultf(Fail, "not valid before %s", formatTime(leaf.NotBefore)).advise("Set the clock, on this machine or on the server.")
	case leaf.VerifyHostname(c.Origin.Hostname()) != nil:
		return resultf(Fail, "not for %s, but for %q", c.Origin.Hostname(), clip(strings.Join(leaf.DNSNames, ", "))).advise(adviceName)
	default:
		return resultf(Fail, "not trusted; issued by %s", issuer(leaf)).advise(
			"Serve the full chain of a certificate from a public authority (DEWEE_GATEWAY_TLS=acme). For a private one, pass its root " +
				"with --ca-file: with DEWEE_GATEWAY_TLS=internal, that is pki/authorities/local/root.crt in DEWEE_GATEWAY_DATA_DIR.")
	}
}

// certificate checks the expiry of a certificate that TLS has verified. state is nil for plain HTTP.
func (c *checker) certificate(state *tls.ConnectionState, now time.Time) Result {
	if !c.isSecure() {
		return resultf(Fail, "none: tokens would cross the network in the clear").advise(
			"Check the https:// URL. If there is none, set DEWEE_GATEWAY_DOMAIN, or put a proxy that ends TLS in front of the gateway.")
	}
	if state == nil {
		return resultf(Skip, "plain HTTP on loopback")
	}
	leaf := state.PeerCertificates[0]
	if leaf.NotAfter.Sub(now) < min(overdueWindow, leaf.NotAfter.Sub(leaf.NotBefore)/overdueDivisor) {
		return resultf(Fail, "expires %s, and should have been renewed by now", formatTime(leaf.NotAfter)).advise(adviceRenew)
	}
	return resultf(Pass, "valid until %s; issued by %s", formatTime(leaf.NotAfter), issuer(leaf))
}

// isSecure reports whether traffic to the origin is encrypted or stays on this machine.
func (c *checker) isSecure() bool {
	return c.Origin.Scheme == "https" || egress.IsLoopback(c.Origin.Hostname())
}

func checkHealth(e exchange) Result {
	var health struct {
		Status string `json:"status"`
	}
	switch {
	case e.status == http.StatusOK && json.Unmarshal(e.respBody, &health) == nil && health.Status == "ok":
		return resultf(Pass, "the runtime answers")
	case e.isRedirect():
		return resultf(Fail, "%v", e).advise("Check the URL that clients should use, which is the one that does not redirect.")
	case e.fromGateway() && e.status >= http.StatusInternalServerError:
		return resultf(Fail, "%v: it cannot reach the runtime", e).advise("Start the runtime, and set DEWEE_GATEWAY_UPSTREAM to its address.")
	case e.fromGateway():
		return resultf(Fail, "%v: %s", e, clip(e.problem.Error)).advise("Check the https:// URL of the name in DEWEE_GATEWAY_DOMAIN.")
	default:
		return resultf(Fail, "%v, and not as Dewee answers", e).advise(
			"Check the URL and its scheme, and have whatever is in front pass every path to a running dewee-gateway.")
	}
}

func issuer(certificate *x509.Certificate) string { return clip(certificate.Issuer.String()) }

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
