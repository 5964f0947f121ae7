package reactor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/stream"
	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/timer"
)

// Conn is a TCP or Unix stream connection. It stays on one loop, and only that
// loop may call its methods, apart from Loop, LocalAddr and RemoteAddr. Other
// goroutines use its [Handle].
//
// A Conn is never reused. Once closed, it refuses with [net.ErrClosed] for good.
type Conn struct {
	stream  stream.Conn
	handler Handler
	mark    int
	origin  *origin
	addrs   ownAddresses

	proxied     bool  // SetAddrs has replaced the socket's addresses.
	openedLinks uint8 // How many layers have passed OnOpen on.
	inHandler   bool  // The layers have called handler, which has yet to return.

	notes atomic.Pointer[notes]
}

// own returns the stream, after checking in -race builds that the caller may have it.
func (c *Conn) own(method string) *stream.Conn {
	if race.Enabled { // Other builds are spared even finding the loop.
		c.origin.loop.core.CheckCaller("Conn.%s called off the connection's loop; use Conn.Handle, or Loop.Execute", method)
	}
	return &c.stream
}

// Loop returns the connection's loop. Any goroutine may call it.
func (c *Conn) Loop() *Loop { return c.origin.loop }

// SetHandler gives the connection a handler of its own, from the next callback
// on. That handler gets no OnOpen, unless a [Preface] or a [Layer] sets it before that.
// Any Need is forgotten, and unused input is offered again. Each [Layer] stays around the new handler.
func (c *Conn) SetHandler(h Handler) {
	s := c.own("SetHandler")
	if isNil(h) {
		s.ReportAndAbort(errors.New("ringloop: SetHandler with a nil Handler"))
		return
	}
	if s.Relayed() {
		s.ReportAndAbort(errors.New("ringloop: SetHandler on a connection that is in a relay"))
		return
	}
	c.replaceHandler(h)
}

func (c *Conn) replaceHandler(h Handler) {
	c.handler, c.mark = h, 0
	c.stream.HandlerReplaced()
}

// Need puts off the next OnData until it can offer n bytes. It reserves nothing,
// so n may be a length that the peer has only claimed.
func (c *Conn) Need(n int) { c.own("Need").Need(n) }

// SetMark leaves a note on the input that OnData is about to turn down, such as how
// much of it has been searched. So a handler that all connections share need not
// search a long message from its start each time that it grows.
func (c *Conn) SetMark(n int) {
	c.own("SetMark")
	c.mark = n
}

// Mark returns what SetMark was given, or 0 if OnData has used any input since, or
// SetHandler or StartTLS has been called.
func (c *Conn) Mark() int {
	c.own("Mark")
	return c.mark
}

// InputWithdrawn reports whether the OnData under way should use no more of its
// input, and return. That is so after SetHandler, StartTLS, PauseRead or any kind
// of close but CloseWrite. Outside OnData it is false.
//
// A handler that takes one message a call need not ask. One that takes several
// asks before each, or it could parse bytes that belong to the next handler or to
// a TLS handshake.
func (c *Conn) InputWithdrawn() bool { return c.own("InputWithdrawn").InputWithdrawn() }

// PauseRead stops OnData and OnEOF until ResumeRead. About 64 KiB of input is
// held meanwhile, and then the peer is made to wait. Pauses do not add up.
func (c *Conn) PauseRead() { c.own("PauseRead").PauseRead() }

// ResumeRead undoes PauseRead. What was held is offered without any new traffic.
func (c *Conn) ResumeRead() { c.own("ResumeRead").ResumeRead() }

// HoldRead is a pause for a [Layer], such as a rate limit. It lasts until release is called, on
// c's loop, and neither ends nor is ended by PauseRead's pause or another hold. Further calls
// of release do nothing.
func (c *Conn) HoldRead() (release func()) {
	c.own("HoldRead").HoldRead()
	return sync.OnceFunc(func() { c.own("HoldRead's release").ReleaseRead() })
}

// SetWhenUnwritable is [ConnConfig.WhenUnwritable] for this connection alone, and takes effect
// at once. The zero policy goes back to the one that the connection started with.
func (c *Conn) SetWhenUnwritable(p ReadPolicy) {
	s := c.own("SetWhenUnwritable")
	if err := badSetting(p.check()); err != nil {
		s.ReportAndAbort(err)
		return
	}
	s.SetPauseWhenUnwritable(p.pauses(c.origin.site.PauseWhenUnwritable))
}

// SetBuffered tells that the handler holds n bytes of buffers for the connection, such as a
// message that it is putting together. They count in [LoopStats.Buffered] and toward
// [Config.BufferBudget] until the next call, or until the connection ends. So a call that
// raises n can abort the connection with [ErrBufferBudget].
func (c *Conn) SetBuffered(n int) {
	s := c.own("SetBuffered")
	if n < 0 {
		s.ReportAndAbort(badSetting(fmt.Errorf("SetBuffered with %d bytes, want zero or more", n)))
		return
	}
	s.SetBuffered(n)
}

// Unused returns, during OnClose, the input that arrived and was never used: what OnData
// left, and what a pause held back when the connection broke. It is lent until OnClose
// returns. Close discards such input, and at any other time Unused is nil.
func (c *Conn) Unused() []byte { return c.own("Unused").Unused() }

// SetTimeouts replaces the connection's timeouts, which count from now.
func (c *Conn) SetTimeouts(t Timeouts) {
	s := c.own("SetTimeouts")
	if err := badSetting(t.check()); err != nil {
		s.ReportAndAbort(err)
		return
	}
	s.SetTimeouts(stream.Timeouts(t))
}

// OnIdle has the ReadIdle and Idle timeouts ask fn before they end the connection, which is
// the place to send a heartbeat. If fn keeps it, both start again. times counts its calls
// since input last arrived, from 1. fn is one of the connection's callbacks, and takes the
// place of any earlier one. nil removes it.
func (c *Conn) OnIdle(fn func(c *Conn, times int) (keep bool)) {
	c.own("OnIdle")
	c.ensureNotes().onIdle = fn
}

// Control calls fn with the connection's descriptor, to get or set socket options, and returns
// its error. fn must not block, read, write, or keep or close the descriptor. Once the
// connection has ended, Control returns [net.ErrClosed].
func (c *Conn) Control(fn func(fd uintptr) error) error { return c.own("Control").Control(fn) }

// AfterFunc is [Loop.AfterFunc] for a timer that ends with the connection: fn is
// one of its callbacks, and never runs after OnClose.
func (c *Conn) AfterFunc(d time.Duration, fn func()) *timer.Timer {
	return c.own("AfterFunc").AfterFunc(d, fn)
}

// Context returns a context that is cancelled just before OnClose, with that
// error or [net.ErrClosed] as its cause. That is sooner if the peer is gone and work
// is offloaded. Any goroutine may use the context.
func (c *Conn) Context() context.Context { return c.own("Context").Context() }

// StartTLS upgrades the connection: as the server if it was accepted, and as the
// client if it was dialled, in which case cfg needs a ServerName.
//
// Earlier writes leave in clear, and later ones wait for the handshake. Input that
// is unused, by the OnData that calls this too, goes to the handshake. On success
// the loop calls then, if it is not nil, ahead of any OnData. A failure, or a
// second StartTLS, goes to OnClose.
//
// In a [Preface], cfg takes the place of [ConnConfig.TLS]. The handshake begins once the
// prefaces are done, their writes leave in clear, and then follows OnOpen.
func (c *Conn) StartTLS(cfg *tls.Config, then func()) {
	c.own("StartTLS").StartTLS(cfg, then)
	c.mark = 0
}

// TLS returns the state of the connection's TLS session, such as the protocol and
// the peer's certificates, or false if no handshake has finished.
func (c *Conn) TLS() (state tls.ConnectionState, ok bool) { return c.own("TLS").TLS() }

// CloseWrite sends what is queued and then ends the stream, while reading goes
// on. Once OnEOF has come too, the connection closes.
func (c *Conn) CloseWrite() error { return c.own("CloseWrite").CloseWrite() }

// Close sends what is queued, ends the stream and discards any further input.
// It does not wait: OnClose tells when that is done, and how it went. A peer that
// leaves output queued, and takes none for [ConnConfig.CloseTimeout], is aborted.
func (c *Conn) Close() error { return c.own("Close").Close() }

// CloseWithError is Close for a peer that broke the protocol. Reading stops at
// once, but the peer still gets what was written and the answers of any [Offload]
// that is outstanding. OnClose gets err, unless closing fails too.
func (c *Conn) CloseWithError(err error) error {
	return c.own("CloseWithError").Finish(err, stream.JobsOnly)
}

// Abort drops what is queued and resets the peer, even after Close. OnClose gets
// err, or [ErrAborted] if that is nil.
func (c *Conn) Abort(err error) { c.own("Abort").Abort(err) }

func isNil(h Handler) bool {
	f, isFunc := h.(HandlerFunc)
	return h == nil || isFunc && f == nil
}
