package codec

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
)

// Proxy returns a preface for a server behind a load balancer. It reads a header of the
// PROXY protocol, version 1 or 2, after which RemoteAddr is the client, and LocalAddr is
// what the client dialled. A header that describes no TCP connection, such as that of a
// health check, leaves the socket's addresses in place.
//
// A header can claim any address, so a peer outside the trusted prefixes is reset before
// any of its input is read. An IPv4 peer needs an IPv4 prefix, which may be IPv4-mapped,
// and an IPv6 peer's zone is ignored. A peer on a Unix socket counts as 127.0.0.1: trust
// that, and let the file's permissions say who may connect. With no prefixes, or an
// invalid one, every connection fails with [reactor.ErrConfig].
//
// A trusted peer must send a header. If that is missing or malformed, the peer is reset, and
// the cause is reported with [reactor.ErrPreface]. It is [ErrTooLarge] for a header above
// 107 bytes in version 1, or 16 KiB in version 2. A checksum is verified, and the other
// optional fields of version 2 are skipped.
//
// Any number of listeners and loops may share the preface.
func Proxy(trusted ...netip.Prefix) reactor.Preface {
	proxies, misuse := newProxySet(trusted)
	return func(c *reactor.Conn, in []byte) (used int, done bool) {
		if misuse != nil {
			c.Abort(misuse)
			return 0, false
		}
		if err := proxies.admit(c.RemoteAddr()); err != nil {
			c.Abort(err)
			return 0, false
		}
		return readProxyHeader(c, in)
	}
}

func readProxyHeader(c *reactor.Conn, in []byte) (used int, done bool) {
	switch h, err := parseProxyHeader(in); {
	case err != nil:
		c.Abort(err)
	case h.size > len(in):
		c.Need(h.size)
	default:
		if h.source.IsValid() {
			c.SetAddrs(h.destination, h.source)
		}
		return h.size, true
	}
	return 0, false
}

// proxySet is the peers that may send a header. No prefix in it is IPv4-mapped.
type proxySet []netip.Prefix

// mappingBits is the length of ::ffff:0:0/96, which holds the IPv4-mapped addresses.
const mappingBits = 96

var errPeerGone = fmt.Errorf("codec: the peer left before its address could be checked: %w", syscall.ECONNRESET)

func newProxySet(trusted []netip.Prefix) (proxySet, error) {
	if len(trusted) == 0 {
		return nil, fmt.Errorf("%w: codec: Proxy was given no prefixes to trust", reactor.ErrConfig)
	}
	set := make(proxySet, len(trusted))
	for i, p := range trusted {
		if p.Addr().Is4In6() {
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappingBits)
		}
		if !p.IsValid() {
			return nil, fmt.Errorf("%w: codec: Proxy's trusted[%d] is %v, want a valid prefix, of /96 or more if IPv4-mapped", reactor.ErrConfig, i, trusted[i])
		}
		set[i] = p
	}
	return set, nil
}

func (s proxySet) admit(peer net.Addr) error {
	var ip netip.Addr
	switch peer := peer.(type) {
	case *net.TCPAddr:
		ip = peer.AddrPort().Addr().Unmap().WithZone("")
	case *net.UnixAddr: // Whoever can reach it could reach loopback too.
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	switch {
	case !ip.IsValid():
		return errPeerGone
	case !slices.ContainsFunc(s, func(p netip.Prefix) bool { return p.Contains(ip) }):
		return fmt.Errorf("codec: %v is not a trusted proxy", ip)
	}
	return nil
}
