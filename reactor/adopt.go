package reactor

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/tasks"
)

var (
	errNotAdoptable = fmt.Errorf("a TLS connection can move only if reactor.Adoptable wrapped its listener, directly beneath TLS: %w", errors.ErrUnsupported)
	errOnLoop       = fmt.Errorf("a netconn.Conn is on a loop already, so use its Unwrap: %w", errors.ErrUnsupported)
	errNoHandshake  = fmt.Errorf("the TLS handshake has not been done: %w", errors.ErrUnsupported)
)

// AdoptConfig describes a connection that moves onto a loop. The zero value works.
type AdoptConfig struct {
	// ConnConfig applies in full, but for Control, which comes too late: see [Conn.Control].
	// Prefaces and TLS start afresh, so they are only for a connection in clear.
	ConnConfig
	// Buffered is input that was read from the connection and not used, such as what the
	// reader from Hijack holds. Adopt copies it, and it is offered first.
	Buffered []byte
	// Client makes it a dialled connection, for TLS and WhenUnwritable, and not an accepted one.
	Client bool
}

// Adopt moves nc onto l, where h serves it. It takes a TCP or Unix stream connection of
// package net, one from [Conn.Detach], or a [*tls.Conn] from a listener that [Adoptable]
// has wrapped. Other kinds give [errors.ErrUnsupported]. The socket keeps its options. The
// connection belongs to no [Listener], so only the loop's shutdown gives it OnShutdown.
//
// After an error, nc is untouched and still the caller's. Otherwise Adopt has taken it, and
// nobody may use it again: even closing a [*tls.Conn] ends the connection. The Future succeeds
// just after OnOpen, or fails if the connection ends before that, and cannot be cancelled.
//
// Any goroutine may call Adopt, but no call on nc may be under way.
func (l *Loop) Adopt(nc net.Conn, h Handler, cfg AdoptConfig) (*tasks.Future[Handle], error) {
	a := &adoption{loop: l, handler: h}
	if err := a.prepare(nc, &cfg); err != nil {
		return nil, fmt.Errorf("ringloop: adopt: %w", err)
	}
	a.take(cfg.Buffered)
	a.promise = tasks.NewPromise[Handle](l)
	a.promise.SetUncancellable()
	if !l.core.Post(a.start) { // It has terminated since prepare.
		_ = l.system.ResetOnClose(a.fd)
		_ = l.system.Close(a.fd)
		a.fail(tasks.ErrShutdown)
	}
	return a.promise.Future(), nil
}

// Adoptable wraps a listener, so that the connections of a TLS server directly above it can be
// given to [Loop.Adopt]. Pass the result to [tls.NewListener], or to ServeTLS of an http.Server.
// A server without TLS does not need it.
func Adoptable(ln net.Listener) net.Listener { return adoptable{ln} }

type adoptable struct{ net.Listener }

func (ln adoptable) Accept() (net.Conn, error) {
	nc, err := ln.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tlsio.Transport{Conn: nc}, nil
}

// unwrapper is a *netconn.Conn, or a type that embeds one.
type unwrapper interface {
	Unwrap(buffered []byte, then func(*Conn)) error
}

// adoption is an Adopt under way.
type adoption struct {
	loop     *Loop
	handler  Handler
	settings *settings
	promise  *tasks.Promise[Handle]

	// What the user's net.Conn is made of, from the top. All but the socket may be nil.
	tls       *tls.Conn
	transport *tlsio.Transport
	detached  *detachedConn
	socket    net.Conn

	fd      int
	input   []byte
	session *tlsio.Session
	conn    *Conn // It belongs to the loop.
}

// prepare does all that can fail, and leaves nc as it was.
func (a *adoption) prepare(nc net.Conn, cfg *AdoptConfig) (err error) {
	a.unwrap(nc)
	_, onLoop := nc.(unwrapper)
	switch {
	case nc == nil || cfg.Control != nil:
		return badSetting(errors.New("Adopt needs a net.Conn, and takes no Control"))
	case onLoop:
		return errOnLoop
	case a.tls == nil:
	case a.transport == nil:
		return errNotAdoptable
	case !a.tls.ConnectionState().HandshakeComplete:
		return errNoHandshake
	case cfg.TLS != nil || len(cfg.Prefaces) > 0:
		return badSetting(errors.New("a connection that has TLS already takes neither TLS nor Prefaces"))
	}
	a.settings, err = cfg.settings(a.handler, cfg.Client)
	if err != nil {
		return err
	}
	a.settings.MayLinger, a.settings.Adopted = true, true
	if a.loop.core.ShuttingDown() {
		return tasks.ErrShutdown
	}
	a.fd, err = a.loop.system.AdoptConn(a.socket)
	return err
}

func (a *adoption) unwrap(nc net.Conn) {
	if c, ok := nc.(*tls.Conn); ok {
		a.tls, nc = c, c.NetConn()
	}
	if c, ok := nc.(*tlsio.Transport); ok {
		a.transport, nc = c, c.Conn
	}
	if c, ok := nc.(*detachedConn); ok {
		a.detached, nc = c, c.NetConn
	}
	a.socket = nc
}

// take collects the input that waits above the socket, and closes the former owner's descriptor.
func (a *adoption) take(buffered []byte) {
	var readAhead []byte
	if a.tls != nil {
		a.session, readAhead = a.transport.Adopt(a.tls, tlsio.Host{InLoop: a.loop.InLoop, Misused: sync.OnceFunc(a.misused)})
	} else if a.detached != nil {
		readAhead = a.detached.takeAll()
	}
	a.input = slices.Concat(buffered, readAhead)
	_ = a.socket.Close()
}

func (a *adoption) misused() {
	a.loop.core.Post(func() {
		if a.conn != nil {
			a.conn.stream.Abort(fmt.Errorf("ringloop: TLS: %w", tlsio.ErrUsedAfterAdopt))
		}
	})
}

func (a *adoption) start() {
	l := a.loop
	local, _ := l.system.LocalAddress(a.fd) // It cannot fail on a socket that is open.
	peer, err := l.system.PeerAddress(a.fd)
	if known, ok := a.socket.RemoteAddr().(*net.TCPAddr); ok && err != nil { // The peer has reset.
		peer = selectorAddress(known)
	}
	c := l.newConn(a.handler, a.settings, nil, local, peer)
	if d := a.detached; d != nil && d.proxied {
		c.setAddrs(d.local.(*net.TCPAddr).AddrPort(), d.remote.(*net.TCPAddr).AddrPort())
	}
	input := a.input
	a.conn, a.input = c, nil // A TLS session keeps a alive.
	c.observeStart(a.fd)
	c.stream.Adopt(&c.origin.site, a.fd, c.origin.addrs.kind(), promisedEvents{events{c}, a.promise, a.fail}, input, a.session)
}

func (a *adoption) fail(err error) { a.promise.Fail(fmt.Errorf("ringloop: adopt: %w", err)) }
