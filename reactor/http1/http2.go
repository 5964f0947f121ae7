package http1

import (
	"net/http"
	"sync"
	"time"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// http2Conn is the handler of a connection that net/http serves as HTTP/2. A request for a route
// comes back to the loop as HTTP/1.1 (bridge.go), on a wire of its own (stream.go).
type http2Conn struct {
	reactor.Handler // It feeds net/http.

	server   *server
	socket   *reactor.Conn
	handle   reactor.Handle
	fallback *http.Server
	begun    chan struct{} // Closed once fallback can be told to shut down.

	// Loop only.
	streams      map[*stream]struct{}
	buffered     int // What they hold in all.
	shuttingDown bool
}

func (s *server) serveHTTP2(socket *reactor.Conn) {
	nc, feed := netconn.Wrap(socket)
	h := &http2Conn{
		Handler: feed, server: s, socket: socket, handle: socket.Handle(),
		begun: make(chan struct{}), streams: make(map[*stream]struct{}),
	}
	begin := sync.OnceFunc(func() { close(h.begun) })
	h.fallback = s.newFallbackServer(socket, h.serve, func(state http.ConnState) {
		if state != http.StateNew {
			begin()
		}
	})
	h.fallback.Protocols.SetUnencryptedHTTP2(true) // The loop does TLS.
	if s.idleTimeout > 0 {
		h.fallback.IdleTimeout = s.idleTimeout
	}
	if s.headerTimeout > 0 {
		h.fallback.ReadHeaderTimeout = s.headerTimeout
	}
	socket.SetHandler(h)
	socket.SetTimeouts(reactor.Timeouts{WriteStall: s.stallTimeout})
	serveOne(h.fallback, nc)
}

// OnShutdown has net/http send GOAWAY, and close when the requests have finished. It goes on
// feeding, since they may need input for that.
func (h *http2Conn) OnShutdown(*reactor.Conn) {
	h.shuttingDown = true
	go func() {
		select {
		case <-h.begun:
			beginShutdown(h.fallback)
		case <-time.After(shutdownGrace):
			_ = h.handle.Close() // It refuses only a connection that is closing already.
		}
	}()
	for s := range h.streams {
		s.call(func() { s.conn.OnShutdown(h.socket) })
	}
}

func (h *http2Conn) OnClose(socket *reactor.Conn, err error) {
	h.Handler.OnClose(socket, err)
	for s := range h.streams {
		s.release(err)
	}
}

func (c *conn) overHTTP2() bool {
	_, is := c.wire.(*stream)
	return is
}
