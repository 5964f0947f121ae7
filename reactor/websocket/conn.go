package websocket

import (
	"github.com/ringloop/ringloop/reactor"
)

// Conn is a WebSocket. It stays on one loop, and only that loop may call its methods, apart
// from Transport, Subprotocol and Compressed. Other goroutines use its [Handle].
type Conn struct {
	// It takes 64 bytes, which is a size class: what few connections need is in a reactor.Key.
	transport *reactor.Conn
	handler   Handler
	terms     *terms
	message   *message // Nil unless one is partly there.
	ending    *ending  // Nil until either side closes.

	senders      gate
	waitingPongs uint16                  // Those written since the connection became unwritable.
	scratch      [maxUnmaskedHeader]byte // A local array would be allocated for each Write.
}

// newConn returns the reactor.Handler of a WebSocket whose handshake is done.
func newConn(h Handler, t *terms) *events { return &events{handler: h, terms: t} }

// Transport returns the connection beneath c: for its addresses, loop and TLS state, and for
// timers, keys, [reactor.Offload], PauseRead and Abort. Its output, handler, timeouts, OnIdle
// and SetWhenUnwritable belong to c.
func (c *Conn) Transport() *reactor.Conn { return c.transport }

// Subprotocol returns the one that the handshake chose, or "".
func (c *Conn) Subprotocol() string { return c.terms.subprotocol }

// Compressed reports whether the handshake agreed on permessage-deflate.
func (c *Conn) Compressed() bool { return c.terms.compressed }

// SetHandler gives the connection another handler, from the next callback on. It gets no OnOpen.
func (c *Conn) SetHandler(h Handler) {
	if isNil(h) {
		c.transport.Abort(errNilHandler)
		return
	}
	c.handler = h
}

// events is a Conn as the [reactor.Handler] of its transport.
type events Conn

func (e *events) OnOpen(transport *reactor.Conn) {
	c := (*Conn)(e)
	c.transport = transport
	c.startPings()
	c.keepReading()
	c.handler.OnOpen(c)
}

// OnData takes at most one frame a call, which lets the transport pause between any two.
func (e *events) OnData(_ *reactor.Conn, in []byte) int {
	c := (*Conn)(e)
	if c.ending != nil {
		return c.awaitClose(in)
	}
	used, err := c.read(in)
	if err != nil {
		c.fail(err)
		return len(in)
	}
	return used
}

func (e *events) OnEOF(*reactor.Conn, []byte) { (*Conn)(e).inputEnded() }

func (e *events) OnDrain(*reactor.Conn) {
	c := (*Conn)(e)
	c.forgetWaitingPongs()
	if c.ending == nil {
		c.keepReading()
		c.handler.OnDrain(c)
	}
}

func (e *events) OnShutdown(*reactor.Conn) {
	if e.ending == nil {
		e.handler.OnShutdown((*Conn)(e))
	}
}

func (e *events) OnClose(_ *reactor.Conn, err error) {
	c := (*Conn)(e)
	c.handler.OnClose(c, c.ended(err))
}
