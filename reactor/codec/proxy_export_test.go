package codec

import (
	"net"
	"net/netip"
)

// ParseProxyHeader exposes the parser.
func ParseProxyHeader(in []byte) (size int, source, destination netip.AddrPort, err error) {
	h, err := parseProxyHeader(in)
	return h.size, h.source, h.destination, err
}

// AdmitProxy exposes the check of a peer, for addresses that no test socket has.
func AdmitProxy(peer net.Addr, trusted ...netip.Prefix) error {
	set, err := newProxySet(trusted)
	if err != nil {
		return err
	}
	return set.admit(peer)
}
