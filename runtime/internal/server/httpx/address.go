package httpx

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the peers whose X-Forwarded-For header is trusted. A peer on the Unix socket is
// always trusted.
type Proxies []netip.Prefix

// CallerAddress returns the client's IP address, or "" if it is unknown. It follows X-Forwarded-For
// backward from the peer, and stops at the first address that is not a trusted proxy.
func (p Proxies) CallerAddress(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // invalid on a Unix socket
	caller := peer.Addr().Unmap()
	hops := strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")
	for _, hop := range slices.Backward(hops) {
		forwarded, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !p.trusts(caller) {
			break
		}
		caller = forwarded.Unmap()
	}
	if !caller.IsValid() {
		return ""
	}
	return caller.String()
}

func (p Proxies) trusts(peer netip.Addr) bool {
	return !peer.IsValid() || slices.ContainsFunc(p, func(trusted netip.Prefix) bool { return trusted.Contains(peer) })
}
