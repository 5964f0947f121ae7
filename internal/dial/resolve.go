package dial

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/ringloop/ringloop/internal/selector"
)

// Literal returns the one address that needs no lookup, if address is such.
func Literal(network, address string) (_ selector.Address, ok bool) {
	if network == "unix" {
		return selector.Address{Path: address}, true
	}
	ap, err := netip.ParseAddrPort(address)
	ap = netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
	return selector.Address{IP: ap}, err == nil && suits(network, ap.Addr())
}

// Resolve looks up a TCP or UDP address, and blocks meanwhile.
func Resolve(ctx context.Context, network, address string) ([]selector.Address, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return nil, err
	}
	ips := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} // No host means this one.
	if host != "" {
		if ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	var found []selector.Address
	for _, ip := range ips {
		a := selector.Address{IP: netip.AddrPortFrom(ip.Unmap(), uint16(port))}
		if suits(network, a.IP.Addr()) && !slices.Contains(found, a) {
			found = append(found, a)
		}
	}
	if len(found) == 0 {
		return nil, &net.AddrError{Err: "no suitable address found", Addr: host}
	}
	return found, nil
}

func suits(network string, ip netip.Addr) bool {
	switch network[len(network)-1] {
	case '4':
		return ip.Is4()
	case '6':
		return ip.Is6()
	}
	return true
}
