package reactor

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// Preface sees a connection's first bytes as they came, before TLS, any [Layer] and OnOpen.
// codec.Proxy is one. It is called on the connection's loop: at once, with whatever input
// there is, and then as OnData would be until it reports done. The bytes that it has not
// used go to what follows, so it can peek. They are lent only until it returns.
//
// It may use c as a handler does. What it writes leaves in clear, even after StartTLS, which
// only chooses the TLS settings to follow. SetHandler chooses who gets OnOpen, and Detach hands
// the connection over. If it closes the connection, no layer or handler hears of it. To wait
// for a timer or an [Offload], it calls PauseRead: ResumeRead has it called again, input or not.
//
// The prefaces of a connection must finish within [ConnConfig.HandshakeTimeout], and leave
// less than 64 KiB unused while they wait. A failure fails the dial, or goes to [Config.OnError],
// as an [ErrPreface]. All loops share a listener's prefaces.
type Preface func(c *Conn, in []byte) (used int, done bool)

// SetAddrs changes what LocalAddr and RemoteAddr return from now on, to the addresses that a
// proxy has passed on. RemoteAddr keeps no zone. Only a [Preface] may call it, and no other
// goroutine may have c yet.
func (c *Conn) SetAddrs(local, remote netip.AddrPort) {
	switch s := c.own("SetAddrs"); {
	case !s.InPreface():
		s.ReportAndAbort(errors.New("ringloop: SetAddrs outside a Preface"))
	case !local.IsValid() || !remote.IsValid():
		s.ReportAndAbort(badSetting(fmt.Errorf("SetAddrs with %v and %v", local, remote)))
	default:
		c.setAddrs(local, remote)
	}
}

func (c *Conn) setAddrs(local, remote netip.AddrPort) {
	c.proxied, c.addrs.peerIP, c.addrs.peerPort = true, remote.Addr().As16(), remote.Port()
	c.ensureNotes().local.Store(net.TCPAddrFromAddrPort(netip.AddrPortFrom(local.Addr().Unmap(), local.Port())))
}
