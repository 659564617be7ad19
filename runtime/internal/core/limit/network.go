package limit

import "net/netip"

// Network is what an address counts as. An IPv6 one is taken by its /64, all of which one host may hold.
func Network(address string) string {
	if parsed, err := netip.ParseAddr(address); err == nil && parsed.Is6() {
		return netip.PrefixFrom(parsed, 64).Masked().String()
	}
	return address
}
