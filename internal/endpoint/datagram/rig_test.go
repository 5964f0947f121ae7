package datagram_test

import (
	"bytes"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func each(t *testing.T, test func(*testing.T, *conntest.Rig)) {
	t.Helper()
	conntest.Each(t, reactor.Config{}, test)
}

// onPortable is for the assertions about runs and ICMP errors, which that back end lacks.
func onPortable(r *conntest.Rig) bool { return backends.Of(r.Group) == reactor.Portable }

var echo = reactor.PacketHandlerFunc(func(c *reactor.PacketConn, p reactor.Packet) { _ = c.WriteTo(p.Data, p.From) })

// recorder passes on what it is told.
type recorder struct {
	reactor.BasePacketHandler
	opened  chan *reactor.PacketConn
	packets chan reactor.Packet
	errs    chan *net.OpError
	drained chan struct{}
	closed  chan error
}

func record() *recorder {
	return &recorder{
		opened: make(chan *reactor.PacketConn, 8), packets: make(chan reactor.Packet, 1024),
		errs: make(chan *net.OpError, 1024), drained: make(chan struct{}, 8), closed: make(chan error, 8),
	}
}

func (r *recorder) OnOpen(c *reactor.PacketConn)                    { r.opened <- c }
func (r *recorder) OnError(_ *reactor.PacketConn, err *net.OpError) { r.errs <- err }
func (r *recorder) OnDrain(*reactor.PacketConn)                     { r.drained <- struct{}{} }
func (r *recorder) OnClose(_ *reactor.PacketConn, err error)        { r.closed <- err }

func (r *recorder) OnPacket(_ *reactor.PacketConn, p reactor.Packet) {
	p.Data = bytes.Clone(p.Data)
	r.packets <- p
}

func listen(t *testing.T, r *conntest.Rig, addr string, h reactor.PacketHandler, cfg reactor.PacketConfig) *reactor.PacketListener {
	t.Helper()
	ln, err := r.ListenPacket("udp", addr, h, cfg)
	require.NoError(t, err)
	return ln
}

// on runs fn on c's loop, and waits for it.
func on(t *testing.T, c *reactor.PacketConn, fn func()) {
	t.Helper()
	looptest.Run(t, c.Loop(), fn)
}

func addrPort(a net.Addr) netip.AddrPort { return a.(*net.UDPAddr).AddrPort() }

// peer is a socket of package net.
type peer struct {
	*net.UDPConn
	t *testing.T
}

func newPeer(t *testing.T, host string) peer {
	t.Helper()
	c, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(host)})
	if err != nil && host == "::1" {
		testkit.Unavailable(t, err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	return peer{c, t}
}

func (p peer) route() reactor.Route { return reactor.Route{Peer: addrPort(p.LocalAddr())} }

// deaf makes the peer answer all others with "port unreachable". Unlike a port that
// was closed, its own cannot be taken by somebody else meanwhile.
func deaf(t *testing.T, host string) reactor.Route {
	t.Helper()
	c, err := net.DialUDP("udp", nil, newPeer(t, host).LocalAddr().(*net.UDPAddr))
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return reactor.Route{Peer: addrPort(c.LocalAddr())}
}

func (p peer) send(to netip.AddrPort, data string) {
	p.t.Helper()
	_, err := p.WriteToUDPAddrPort([]byte(data), to)
	require.NoError(p.t, err)
}

func (p peer) expect(want string) (from netip.AddrPort) {
	p.t.Helper()
	buf := make([]byte, len(want)+1)
	n, from, err := p.ReadFromUDPAddrPort(buf)
	require.NoError(p.t, err)
	require.Equal(p.t, want, string(buf[:n]))
	return from
}

func (p peer) echo(to netip.AddrPort, data string) {
	p.t.Helper()
	p.send(to, data)
	require.Equal(p.t, to, p.expect(data))
}
