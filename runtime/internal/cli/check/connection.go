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

	// Certificates are renewed with a third of their life left, which for Caddy's
	// own CA is four hours. One with half of that left, and under two weeks, is overdue.
	overdueShare = 6
	overdueAt    = 14 * 24 * time.Hour

	adviceRenew = "Renewal is failing. Read the gateway's log, and see that the name resolves to it and that ports 80 and 443 reach it; " +
		"if something in front ends TLS, renew the certificate there."
	adviceName = "Set DEWEE_GATEWAY_DOMAIN to this name, or add the name where TLS ends. " +
		"A new certificate needs the name to resolve to the gateway, and ports 80 and 443 to reach it."
)

// connection checks that the origin is reached safely, and that an instance answers there.
func (p *prober) connection(ctx context.Context) (results []Result, reached bool) {
	health := p.ask(ctx, get(healthPath))
	if health.err != nil {
		return []Result{p.unreachable(health.err)}, false
	}
	alive := liveness(health).named(healthPath)
	return []Result{p.certificate(health.tls, time.Now()).named("certificate"), alive}, alive.Status == Pass
}

func (p *prober) unreachable(err error) Result {
	if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return p.badCertificate(rejected).named("certificate")
	}
	// crypto/tls has no type for the alert of a server that has no certificate to offer.
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "remote error" {
		return found(Fail, "the server offers none for %s (%v)", p.Origin.Hostname(), failure.Err).advise(adviceName).named("certificate")
	}
	advice := "See that the instance is running, that the port is the gateway's (DEWEE_GATEWAY_LISTEN), and that no firewall is in the way."
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		advice = "Correct the name, or add a DNS record for it that points to the gateway."
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		advice = "This port does not speak TLS. Check it with http://, or set DEWEE_GATEWAY_DOMAIN to serve HTTPS."
	}
	return found(Fail, "%s", quote(err.Error())).advise(advice).named("connection")
}

func (p *prober) badCertificate(rejected *tls.CertificateVerificationError) Result {
	leaf := rejected.UnverifiedCertificates[0]
	switch now := time.Now(); {
	case now.After(leaf.NotAfter):
		return found(Fail, "expired %s", instant(leaf.NotAfter)).advise(adviceRenew)
	case now.Before(leaf.NotBefore):
		return found(Fail, "not valid before %s", instant(leaf.NotBefore)).advise("Set the clock, on this machine or on the server.")
	case leaf.VerifyHostname(p.Origin.Hostname()) != nil:
		return found(Fail, "not for %s, but for %q", p.Origin.Hostname(), quote(strings.Join(leaf.DNSNames, ", "))).advise(adviceName)
	default:
		return found(Fail, "not trusted; issued by %s", issuer(leaf)).advise(
			"Serve the full chain of a certificate from a public authority (DEWEE_GATEWAY_TLS=acme). For a private one, pass its root " +
				"with --ca-file: with DEWEE_GATEWAY_TLS=internal, that is pki/authorities/local/root.crt in DEWEE_GATEWAY_DATA_DIR.")
	}
}

// certificate judges a connection that has been verified, if it has TLS at all.
func (p *prober) certificate(state *tls.ConnectionState, now time.Time) Result {
	if !p.confidential() {
		return found(Fail, "none: tokens would cross the network in the clear").advise(
			"Check the https:// URL. If there is none, set DEWEE_GATEWAY_DOMAIN, or put a proxy that ends TLS in front of the gateway.")
	}
	if state == nil {
		return found(Skip, "plain HTTP on loopback")
	}
	leaf := state.PeerCertificates[0]
	if leaf.NotAfter.Sub(now) < min(overdueAt, leaf.NotAfter.Sub(leaf.NotBefore)/overdueShare) {
		return found(Fail, "expires %s, and should have been renewed by now", instant(leaf.NotAfter)).advise(adviceRenew)
	}
	return found(Pass, "valid until %s; issued by %s", instant(leaf.NotAfter), issuer(leaf))
}

// confidential reports whether what is sent to the origin is hidden from the network.
func (p *prober) confidential() bool {
	return p.Origin.Scheme == "https" || egress.IsLoopback(p.Origin.Hostname())
}

func liveness(a answer) Result {
	var health struct {
		Status string `json:"status"`
	}
	switch {
	case a.status == http.StatusOK && json.Unmarshal(a.content, &health) == nil && health.Status == "ok":
		return found(Pass, "the runtime answers")
	case a.redirects():
		return found(Fail, "%v", a).advise("Check the URL that clients should use, which is the one that does not redirect.")
	case a.fromGateway() && a.status >= http.StatusInternalServerError:
		return found(Fail, "%v: it cannot reach the runtime", a).advise("Start the runtime, and set DEWEE_GATEWAY_UPSTREAM to its address.")
	case a.fromGateway():
		return found(Fail, "%v: %s", a, quote(a.problem.Error)).advise("Check the https:// URL of the name in DEWEE_GATEWAY_DOMAIN.")
	default:
		return found(Fail, "%v, and not as Dewee answers", a).advise(
			"Check the URL and its scheme, and have whatever is in front pass every path to a running dewee-gateway.")
	}
}

func issuer(certificate *x509.Certificate) string { return quote(certificate.Issuer.String()) }

func instant(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
