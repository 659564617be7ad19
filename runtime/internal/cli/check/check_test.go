package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A recorder is a fake instance that has every route on and accepts no token. It records the requests that it receives.
type recorder struct {
	sync.Mutex

	targets, withToken []string
}

func (rec *recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rec.Lock()
	defer rec.Unlock()
	rec.targets = append(rec.targets, r.RequestURI)
	if r.Header.Get("Authorization") != "" {
		rec.withToken = append(rec.withToken, r.RequestURI)
	}
	if r.RequestURI == healthPath {
		_, _ = io.WriteString(w, `{"status":"ok"}`)
		return
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	w.WriteHeader(http.StatusUnauthorized)
}

// runAt runs the checks for origin, but sends every request to handler on loopback.
func runAt(t *testing.T, origin string, handler http.Handler) Report {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	target := Target{Token: "secret", dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}
	target.Origin, _ = url.Parse(origin)
	return Run(t.Context(), target)
}

func TestSpellingsArriveAsWrittenAndARefusedTokenIsSentOnce(t *testing.T) {
	var seen recorder
	runAt(t, "http://localhost", &seen)
	for _, target := range slices.Concat(bridgeSpellings, endpointSpellings, unroutedPaths, []string{"http://localhost/mcp/bridge"}) {
		if !slices.Contains(seen.targets, target) {
			t.Errorf("%s did not arrive", target)
		}
	}
	if !slices.Equal(seen.withToken, []string{"/mcp/server"}) || len(seen.targets) > 180 {
		t.Errorf("%d requests, and the token went to %q", len(seen.targets), seen.withToken)
	}
}

func TestTheTokenNeverCrossesANetworkInTheClear(t *testing.T) {
	var seen recorder
	report := runAt(t, "http://mcp.example.test", &seen)
	if first := report.Checks[0]; first.Name != "certificate" || first.Status != Fail || len(seen.withToken) > 0 {
		t.Errorf("got %+v, and the token went to %q", first, seen.withToken)
	}
}

func TestARedirectIsReportedAndNotFollowed(t *testing.T) {
	report := runAt(t, "http://localhost", http.RedirectHandler("/elsewhere", http.StatusFound))
	if last := report.Checks[len(report.Checks)-1]; report.OK || last.Name != healthPath || last.Detail != "302 to /elsewhere" {
		t.Errorf("got %+v", report)
	}
}

func TestCertificatesAreJudgedByTheirOwnLifetime(t *testing.T) {
	const day = 24 * time.Hour
	now, p := time.Now(), newChecker(Target{Origin: &url.URL{Scheme: "https", Host: "mcp.example.test"}})
	leaf := func(life, left time.Duration) []*x509.Certificate {
		return []*x509.Certificate{{NotBefore: now.Add(left - life), NotAfter: now.Add(left), DNSNames: []string{"other.example.test"}}}
	}
	for _, c := range []struct {
		life, left time.Duration
		want       Status
	}{
		{90 * day, 29 * day, Pass}, {90 * day, 10 * day, Fail}, {365 * day, 20 * day, Pass},
		{12 * time.Hour, 4 * time.Hour, Pass}, {12 * time.Hour, time.Hour, Fail},
	} {
		if got := p.certificate(&tls.ConnectionState{PeerCertificates: leaf(c.life, c.left)}, now); got.Status != c.want {
			t.Errorf("with %v left of %v: %+v", c.left, c.life, got)
		}
	}
	for left, want := range map[time.Duration]string{-day: "expired", 91 * day: "not valid before", day: `but for "other.example.test"`} {
		if got := p.unreachable(&tls.CertificateVerificationError{UnverifiedCertificates: leaf(90*day, left)}); !strings.Contains(got.Detail, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
