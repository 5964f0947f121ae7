package reactortest

import (
	"github.com/ringloop/ringloop/internal/endpoint/dial"
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/reactor"
)

// Accept opens a connection as a listener would, and returns the client's end.
// h has had its OnOpen, unless a Preface waits. A Sim can have any number of connections.
func (s *Sim) Accept(h reactor.Handler, cfg reactor.ConnConfig) *Peer {
	s.t.Helper()
	return s.connect(h, cfg, false)
}

// Dial opens a connection as [reactor.Loop.Dial] would, and returns the server's
// end. h has had its OnOpen, unless a Preface waits.
func (s *Sim) Dial(h reactor.Handler, cfg reactor.ConnConfig) *Peer {
	s.t.Helper()
	return s.connect(h, cfg, true)
}

func (s *Sim) connect(h reactor.Handler, cfg reactor.ConnConfig, dialled bool) (p *Peer) {
	s.t.Helper()
	switch {
	case cfg.TLS != nil:
		s.t.Fatalf("reactortest: TLS is not simulated; test the handler without it")
	case s.loop.State() >= reactor.ShuttingDown:
		s.t.Fatalf("reactortest: no connection can open after Shutdown")
	}
	var err error
	s.act(func() {
		fd, socket := s.kernel.Pair()
		p = s.newPeer(socket)
		_, err = hook.Attach(s.loop, hook.Socket{FD: fd, Handler: h, Config: cfg}, dialled)
		if err != nil {
			_ = s.kernel.Close(fd)
		}
	})
	if err != nil {
		s.t.Fatalf("reactortest: %v", err)
	}
	return p
}

// Server stands in for a service that the code under test dials by itself. It
// belongs to its Sim's goroutine.
type Server struct {
	sim    *Sim
	socket *sim.Server
}

// Listen makes a Server. The network is as in [reactor.Loop.Dial], and addr is an IP
// address and port, or a Unix path. A dial to any other address is refused.
func (s *Sim) Listen(network, addr string) *Server {
	s.t.Helper()
	if network != "" {
		if at, ok := dial.Literal(network, addr); ok && (network == "unix" || at.IP.Port() != 0) {
			return &Server{s, s.kernel.Serve(at)}
		}
	}
	s.t.Fatalf("reactortest: Listen on %s %q, want an IP address and port, or a Unix path", network, addr)
	return nil
}

// Accept returns the server's end of the oldest connection that it has not returned
// yet, or fails the test if there is none.
func (srv *Server) Accept() *Peer {
	s := srv.sim
	s.t.Helper()
	s.Settle()
	socket := srv.socket.Accept()
	if socket == nil {
		s.t.Fatalf("reactortest: nobody has dialled the server")
	}
	return s.newPeer(socket)
}
