package httpx

import (
	"net/http"
	"net/netip"
	"testing"
)

func TestForwardedAddressesAreBelievedOnlyFromTrustedPeers(t *testing.T) {
	proxies := Proxies{netip.MustParsePrefix("127.0.0.0/8")}
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:5", []string{"198.51.100.1"}, "192.0.2.1"},
		{"127.0.0.1:5", nil, "127.0.0.1"},
		{"127.0.0.1:5", []string{"forged, 198.51.100.9, 198.51.100.1", "127.0.0.2"}, "198.51.100.1"},
		{"[::ffff:127.0.0.1]:5", []string{"2001:db8::1"}, "2001:db8::1"},
		{"127.0.0.1:5", []string{"\xff"}, "127.0.0.1"},
		{"@", []string{"198.51.100.1"}, "198.51.100.1"},
		{"@", nil, ""},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		if got := proxies.CallerAddress(r); got != c.want {
			t.Errorf("%s forwarding %q: got %q, want %q", c.peer, c.forwarded, got, c.want)
		}
	}
}
