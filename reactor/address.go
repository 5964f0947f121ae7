package reactor

import (
	"net"
	"net/netip"

	"github.com/ringloop/ringloop/internal/selector"
)

// ends is the part of a connection's addresses that most connections of a
// listener have in common, and so share.
type ends struct {
	key      [2]selector.Address
	local    net.Addr
	unixPeer *net.UnixAddr
}

// endsOf returns the ends for these addresses: last, if that will do.
func endsOf(local, peer selector.Address, last *ends) *ends {
	key := [2]selector.Address{local, {Path: peer.Path}}
	if last != nil && last.key == key {
		return last
	}
	e := &ends{key: key, local: netAddr(local)}
	if !local.IP.IsValid() {
		e.unixPeer = &net.UnixAddr{Net: "unix", Name: peer.Path}
	}
	return e
}

func netAddr(a selector.Address) net.Addr {
	if a.IP.IsValid() {
		return net.TCPAddrFromAddrPort(a.IP)
	}
	return &net.UnixAddr{Net: "unix", Name: a.Path}
}

func seamAddress(a net.Addr) selector.Address {
	if tcp, ok := a.(*net.TCPAddr); ok {
		ap := tcp.AddrPort()
		return selector.Address{IP: netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())}
	}
	return selector.Address{Path: a.String()}
}

func (e *ends) kind() selector.Kind {
	if e.unixPeer != nil {
		return selector.Unix
	}
	return selector.TCP
}
