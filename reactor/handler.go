package reactor

import (
	"io"

	"github.com/ringloop/ringloop/internal/endpoint/stream"
)

// Handler is told what happens on a connection. Embed [BaseHandler] for the
// defaults, or use [HandlerFunc] for OnData alone.
//
// Its methods run on the connection's loop, one at a time, and must not block.
// They never nest: Write, Close and the rest return before any callback that they
// cause. A panic is reported and aborts that connection alone.
//
// All loops share a listener's handler. For state of its own, give a connection
// its own handler with [Conn.SetHandler].
type Handler interface {
	// OnOpen comes first, after the TLS handshake if there is one.
	OnOpen(c *Conn)

	// OnData offers input, and returns how much of it was used. The rest is offered
	// again: at once if some was used, or else in front of the next data.
	//
	// The handler may change in, but it is lent only until OnData returns.
	OnData(c *Conn, in []byte) (used int)

	// OnEOF tells that the peer has finished sending, and lends the input that was
	// left unused. The handler may go on writing, and must see to closing.
	OnEOF(c *Conn, rest []byte)

	// OnDrain tells that the connection has become writable again, or has room for
	// a Handle that it refused.
	OnDrain(c *Conn)

	// OnShutdown tells that the loop is shutting down, or that [Listener.Drain] was called.
	// The handler should close when it is ready, or the timeout will abort the connection.
	OnShutdown(c *Conn)

	// OnClose comes last, once the descriptor is closed. err is nil only if every
	// written byte reached the kernel and the end was orderly. Input that arrived
	// ahead of a failure has been offered, or else is in [Conn.Unused].
	OnClose(c *Conn, err error)
}

// BaseHandler has the default for each method of [Handler]. A handler that
// overrides one can still call it, on the connection's loop.
type BaseHandler struct{}

// OnOpen does nothing.
func (BaseHandler) OnOpen(*Conn) {}

// OnData discards the input.
func (BaseHandler) OnData(_ *Conn, in []byte) int { return len(in) }

// OnEOF closes the connection, once its offloaded work has been answered and no
// OnDrain is due. Unused input makes OnClose's error [io.ErrUnexpectedEOF].
func (BaseHandler) OnEOF(c *Conn, rest []byte) {
	var err error
	if len(rest) > 0 {
		err = io.ErrUnexpectedEOF
	}
	_ = c.own("OnEOF").Finish(err, stream.JobsAndDrain)
}

// OnDrain does nothing.
func (BaseHandler) OnDrain(*Conn) {}

// OnShutdown stops reading, and closes the connection as OnEOF does. The peer sees
// an orderly end, so a handler that cannot know that its stream is whole needs its own.
func (BaseHandler) OnShutdown(c *Conn) { _ = c.own("OnShutdown").Finish(nil, stream.JobsAndDrain) }

// OnClose does nothing.
func (BaseHandler) OnClose(*Conn, error) {}

// HandlerFunc is a [Handler] whose OnData is the function itself.
type HandlerFunc func(c *Conn, in []byte) (used int)

// OnData calls f.
func (f HandlerFunc) OnData(c *Conn, in []byte) int { return f(c, in) }

// OnOpen is that of [BaseHandler].
func (HandlerFunc) OnOpen(*Conn) {}

// OnEOF is that of [BaseHandler].
func (HandlerFunc) OnEOF(c *Conn, rest []byte) { BaseHandler{}.OnEOF(c, rest) }

// OnDrain is that of [BaseHandler].
func (HandlerFunc) OnDrain(*Conn) {}

// OnShutdown is that of [BaseHandler].
func (HandlerFunc) OnShutdown(c *Conn) { BaseHandler{}.OnShutdown(c) }

// OnClose is that of [BaseHandler].
func (HandlerFunc) OnClose(*Conn, error) {}
