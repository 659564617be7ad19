package httpx

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the peers whose X-Forwarded-For is believed. A peer on the Unix
// socket always is.
type Proxies []netip.Prefix

// CallerAddress returns the nearest address that no trusted proxy vouches past.
func (p Proxies) CallerAddress(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // invalid on a Unix socket
	caller := peer.Addr().Unmap()
	hops := strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")
	for _, hop := range slices.Backward(hops) {
		before, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !p.trust(caller) {
			break
		}
		caller = before.Unmap()
	}
	if !caller.IsValid() {
		return ""
	}
	return caller.String()
}

func (p Proxies) trust(peer netip.Addr) bool {
	return !peer.IsValid() || slices.ContainsFunc(p, func(trusted netip.Prefix) bool { return trusted.Contains(peer) })
}
