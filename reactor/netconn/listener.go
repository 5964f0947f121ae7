package netconn

import (
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// backlog is how many connections Listen takes ahead of Accept. Those that are on
// their way to a loop by then still join them.
const backlog = 128

// Listener is a [net.Listener] whose connections a Group's loops serve. Any number
// of goroutines may use it at once.
type Listener struct {
	group *reactor.Group
	inner *reactor.Listener
	options
	ahead int // How many connections to take from the kernel that no Accept has asked for.

	mu      sync.Mutex
	changed sync.Cond
	waiting []*Conn
	callers int   // Of Accept, waiting.
	closed  bool  // Close was called.
	end     error // Why Accept fails from now on.
}

// Listen is [net.Listen] on the loops of g, for "tcp", "tcp4", "tcp6" or "unix".
// All of cfg applies, except that connections always read on while unwritable. One that
// a Preface gives to another handler never comes to Accept.
//
// Any goroutine may call it.
func Listen(g *reactor.Group, network, addr string, cfg reactor.ListenConfig) (*Listener, error) {
	return listen(g, network, &cfg, backlog, func(h reactor.Handler) (*reactor.Listener, error) {
		return g.Listen(network, addr, h, cfg)
	})
}

// Adopt is Listen on a socket that is listening already, such as one inherited from
// an earlier process. It takes the socket and closes from, as [reactor.Group.Serve] does.
//
// A successor may share the socket, so a connection is taken from it only for an Accept
// that is waiting. That is slower than Listen, which takes them ahead.
//
// Any goroutine may call it.
func Adopt(g *reactor.Group, from net.Listener, cfg reactor.ListenConfig) (*Listener, error) {
	var network string
	if from != nil { // Serve returns the error for nil.
		network, from = from.Addr().Network(), hook.OnDemand{Listener: from}
	}
	return listen(g, network, &cfg, 0, func(h reactor.Handler) (*reactor.Listener, error) {
		return g.Serve(from, h, cfg)
	})
}

func listen(g *reactor.Group, network string, cfg *reactor.ListenConfig, ahead int, start func(reactor.Handler) (*reactor.Listener, error)) (*Listener, error) {
	ln := &Listener{group: g, ahead: ahead}
	ln.changed.L = &ln.mu
	var err error
	ln.options, err = adapt(g, network, &cfg.ConnConfig)
	if err == nil {
		ln.mu.Lock() // A connection may arrive before start returns.
		ln.inner, err = start(acceptHandler{ln: ln})
		ln.mu.Unlock()
	}
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	ln.inner.Closed().OnComplete(func(_ struct{}, fault error) { ln.stop(fault) })
	return ln, nil
}

// Addr returns the address listened on, which is shared and must not be changed.
func (ln *Listener) Addr() net.Addr { return ln.inner.Addr() }

// Stats is [reactor.Listener.Stats]. It also counts the connections that Accept has not returned.
func (ln *Listener) Stats() reactor.ListenerStats { return ln.inner.Stats() }

// Accept waits for the next connection, which is a [*Conn]. Once the listener is
// closed, by Close or by its Group's shutdown, the error wraps [net.ErrClosed].
func (ln *Listener) Accept() (net.Conn, error) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	switch {
	case ln.end != nil:
		return nil, ln.opError("accept", ln.end)
	case ln.closed:
		return nil, ln.opError("accept", net.ErrClosed)
	case len(ln.waiting) == 0 && ln.group.InLoop():
		return nil, ln.opError("accept", tasks.ErrDeadlock)
	}
	ln.callers++
	for len(ln.waiting) == 0 && ln.end == nil {
		ln.pauseOrResume()
		ln.changed.Wait()
	}
	ln.callers--
	if len(ln.waiting) == 0 {
		return nil, ln.opError("accept", ln.end)
	}
	c := ln.waiting[0]
	ln.waiting[0], ln.waiting = nil, ln.waiting[1:]
	ln.pauseOrResume()
	return c, nil
}

// pauseOrResume accepts only while more connections are wanted. The caller holds the lock.
func (ln *Listener) pauseOrResume() {
	if len(ln.waiting) < ln.callers+ln.ahead {
		ln.inner.Resume()
	} else {
		ln.inner.Pause()
	}
}

// Close fails any Accept that is waiting, resets the connections that Accept has
// not returned, and leaves the others open. Except on a loop, it waits until the
// port or socket file is free.
func (ln *Listener) Close() error {
	ln.mu.Lock()
	again := ln.closed
	ln.closed = true
	ln.mu.Unlock()
	if ln.ahead > 0 { // Otherwise Closed stops it, so that a connection on its way to an Accept still arrives.
		ln.stop(nil)
	}
	err := ln.inner.Close()
	if again {
		err = net.ErrClosed
	}
	if err != nil {
		return ln.opError("close", err)
	}
	return nil
}

// stop ends Accept, for a fault that may be nil. Calls that are waiting still get the
// connections that have come for them.
func (ln *Listener) stop(fault error) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.end != nil {
		return
	}
	ln.end = net.ErrClosed
	if fault != nil {
		ln.end = fmt.Errorf("%w: %w", net.ErrClosed, fault)
	}
	claimed := min(ln.callers, len(ln.waiting))
	for _, c := range ln.waiting[claimed:] {
		_ = c.handle.Do(resetUnaccepted) // It fails only if the connection has ended already.
	}
	ln.waiting = slices.Clone(ln.waiting[:claimed])
	ln.changed.Broadcast()
}

// resetUnaccepted resets a connection, as the kernel does to the backlog of a closed listener.
func resetUnaccepted(inner *reactor.Conn) { inner.Abort(net.ErrClosed) }

func (ln *Listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: ln.network, Addr: ln.Addr(), Err: err}
}

// acceptHandler makes a Conn of each new connection, and queues it for Accept.
type acceptHandler struct {
	reactor.BaseHandler
	ln *Listener
}

func (a acceptHandler) OnOpen(inner *reactor.Conn) {
	ln := a.ln
	h := handler{Conn: newConn(ln.options)}
	h.OnOpen(inner)
	inner.SetHandler(h)

	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.end != nil {
		resetUnaccepted(inner)
		return
	}
	ln.waiting = append(ln.waiting, h.Conn)
	ln.pauseOrResume()
	ln.changed.Signal()
}
