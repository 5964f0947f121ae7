package reactortest

import (
	"net"
	"net/netip"

	"github.com/ringloop/ringloop/internal/endpoint/dial"
	"github.com/ringloop/ringloop/internal/selector"
)

// Connect opens a connection to a [reactor.Listener] of the loop's Group, and returns the
// client's end. addr is that listener's Addr. It fails the test if nothing listens there.
// While the listener is paused or full, the peer waits in its backlog. A Peer speaks no TLS.
func (s *Sim) Connect(addr net.Addr) (p *Peer) {
	s.t.Helper()
	at, ok := selector.Address{}, false
	if addr != nil {
		at, ok = dial.Literal(addr.Network(), addr.String())
	}
	if !ok {
		s.t.Fatalf("reactortest: Connect to %v, want a Listener's Addr", addr)
	}
	s.Settle() // A Close or Drain that came first has its effect.
	socket, err := s.kernel.Dial(at)
	if err != nil {
		s.t.Fatalf("reactortest: Connect to %v: %v", addr, err)
	}
	p = s.newPeer(socket)
	p.inBacklog = true
	s.Settle()
	return p
}

// ListenStream takes a wildcard and localhost for 127.0.0.1, since the simulated network
// knows only exact addresses.
func (c connectionsOnly) ListenStream(network, addr string, options selector.ListenOptions) ([]int, net.Addr, error) {
	if host, port, err := net.SplitHostPort(addr); err == nil && network != "unix" {
		if ip, _ := netip.ParseAddr(host); host == "" || host == "localhost" || ip.IsUnspecified() {
			addr = net.JoinHostPort("127.0.0.1", port)
		}
	}
	return c.System.ListenStream(network, addr, options)
}
