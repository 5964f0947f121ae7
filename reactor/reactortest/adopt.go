package reactortest

import "net"

// Pipe returns both ends of a connection that no loop has yet, to test code that calls
// [reactor.Loop.Adopt]. The net.Conn belongs to the Sim's goroutine, as does one from
// [reactor.Conn.Detach]. Neither can wait: a call that would have to returns
// [os.ErrDeadlineExceeded]. Both are closed when the test ends.
func (s *Sim) Pipe() (nc net.Conn, p *Peer) {
	s.t.Helper()
	s.act(func() {
		fd, socket := s.kernel.Pair()
		nc, p = s.kernel.NetConn(fd), s.newPeer(socket)
	})
	return nc, p
}
