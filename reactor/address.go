package reactor

import (
	"net"
	"net/netip"

	"github.com/ringloop/ringloop/internal/selector"
)

// sharedAddresses is the part of a connection's two addresses that others have too.
type sharedAddresses struct {
	local              selector.Address // With port 0 if that is in ownAddresses.
	peerZone, peerPath string
}

// ownAddresses is the rest. A port of 0 stands for none.
type ownAddresses struct {
	peerIP              [16]byte
	peerPort, localPort uint16
}

// splitAddresses keeps the local port out of the shared part for a dial, whose port is its own.
func splitAddresses(local, peer selector.Address, dialled bool) (sharedAddresses, ownAddresses) {
	own := ownAddresses{peerIP: peer.IP.Addr().As16(), peerPort: peer.IP.Port()}
	if dialled {
		own.localPort = local.IP.Port()
		local.IP = netip.AddrPortFrom(local.IP.Addr(), 0)
	}
	return sharedAddresses{local, peer.IP.Addr().Zone(), peer.Path}, own
}

func (a *sharedAddresses) kind() selector.Kind {
	if a.local.IP.IsValid() {
		return selector.TCP
	}
	return selector.Unix
}

// LocalAddr returns a [*net.TCPAddr] or a [*net.UnixAddr], which is shared and
// must not be changed. Any goroutine may call it, even after OnClose.
func (c *Conn) LocalAddr() net.Addr {
	if shared := c.origin.local; shared != nil && !c.proxied {
		return shared
	}
	local := &c.ensureNotes().local
	if local.Load() == nil {
		local.CompareAndSwap(nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.origin.addrs.local.IP.Addr(), c.addrs.localPort)))
	}
	return local.Load()
}

// RemoteAddr is LocalAddr for the peer.
func (c *Conn) RemoteAddr() net.Addr {
	ip := netip.AddrFrom16(c.addrs.peerIP).Unmap()
	switch {
	case c.proxied:
	case c.origin.peer != nil:
		return c.origin.peer
	case c.addrs.peerPort == 0: // The peer had reset before the socket could be asked.
		return new(net.TCPAddr)
	default:
		ip = ip.WithZone(c.origin.addrs.peerZone)
	}
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, c.addrs.peerPort))
}

func selectorAddress(a net.Addr) selector.Address {
	if tcp, ok := a.(*net.TCPAddr); ok {
		return selector.Address{IP: selector.Unmap(tcp.AddrPort())}
	}
	return selector.Address{Path: a.String()}
}
