package http1

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"

	"github.com/ringloop/ringloop/reactor"
)

// newFallbackServer returns a server for one connection, so that its shutdown follows that of the
// connection's own listener. It keeps no clock between requests.
func (s *server) newFallbackServer(socket *reactor.Conn, serve http.HandlerFunc, onState func(http.ConnState)) *http.Server {
	srv := &http.Server{ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelError)}
	if s.configureFallback != nil {
		s.configureFallback(srv)
	}
	var secure *tls.ConnectionState
	if state, ok := socket.TLS(); ok {
		secure = new(state)
	}
	srv.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.TLS = secure
		serve(w, r)
	})
	srv.ConnState = func(_ net.Conn, state http.ConnState) { onState(state) }
	srv.MaxHeaderBytes, srv.IdleTimeout, srv.ReadHeaderTimeout = s.maxHeader, -1, -1
	srv.Protocols = new(http.Protocols)
	return srv
}

// serveOne has srv serve nc on a goroutine, which ends with the connection.
func serveOne(srv *http.Server, nc net.Conn) {
	go func() { _ = srv.Serve(&oneConn{conn: nc}) }() // It returns at the second Accept.
}

// beginShutdown has srv close its connection when the running requests have finished, and call
// what RegisterOnShutdown was given. The loop does the waiting.
func beginShutdown(srv *http.Server) {
	srv.SetKeepAlivesEnabled(false)
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	go func() { _ = srv.Shutdown(noWait) }()
}

// oneConn is a listener with a single connection.
type oneConn struct {
	conn     net.Conn
	accepted bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *oneConn) Close() error   { return nil }
