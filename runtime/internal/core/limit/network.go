package limit

import "net/netip"

// AddressKey returns the key under which an IP address is limited. IPv6 addresses are grouped by /64,
// because one host may own a whole /64.
func AddressKey(address string) string {
	if parsed, err := netip.ParseAddr(address); err == nil && parsed.Is6() {
		return netip.PrefixFrom(parsed, 64).Masked().String()
	}
	return address
}
