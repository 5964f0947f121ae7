package websocket

import (
	"context"
	"net"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// Handle reaches a WebSocket from any goroutine. Each caller's Send, Do and Close take effect
// in the order of its calls.
//
// A Handle is a small value that may be copied and compared. Once the connection is closed, it
// refuses them with [net.ErrClosed], as the zero Handle does.
type Handle struct {
	conn      *Conn
	transport reactor.Handle
}

// Handle returns the connection's Handle. Call it only on c's loop.
func (c *Conn) Handle() Handle { return Handle{c, c.transport.Handle()} }

// Send waits until the connection is writable or ctx ends, and then takes a copy of p as one
// message, which goes ahead of any close frame. The caller's goroutine does the compressing.
// Once either side has begun to close, Send returns [net.ErrClosed].
//
// On any I/O loop it must not wait, and is TrySend. Text that is not UTF-8 gives [ErrInvalidText],
// and more than [reactor.ConnConfig.MaxOutput] gives [reactor.ErrOutputFull]. Neither does harm.
func (h Handle) Send(ctx context.Context, k Kind, p []byte) error {
	return h.send(k, p, func(frame []byte) error { return h.transport.Send(ctx, frame) })
}

// TrySend is Send that returns [reactor.ErrUnwritable] instead of waiting. OnDrain then tells
// when to try again.
func (h Handle) TrySend(k Kind, p []byte) error { return h.send(k, p, h.transport.TrySend) }

func (h Handle) send(k Kind, p []byte, offer func(frame []byte) error) error {
	if err := checkMessage(k, p); err != nil {
		return err
	}
	c := h.conn
	if c == nil || !c.senders.enter() {
		return net.ErrClosed
	}
	frame := newMessageFrame(k, p, c.terms.compressed, c.terms.client)
	err := offer(frame.bytes)
	frame.release()
	if awaited := c.senders.leave(); awaited {
		c.sendCloseAfterSends(h.transport)
	}
	return err
}

// WaitSent waits until the kernel has all that Send had taken, as [reactor.Handle.WaitSent] does.
func (h Handle) WaitSent(ctx context.Context) error { return h.transport.WaitSent(ctx) }

// Do runs fn on the connection's loop, as one of its callbacks, and does not wait for that.
// It fails as [reactor.Handle.Do] does.
func (h Handle) Do(fn func(*Conn)) error {
	if fn == nil {
		return tasks.ErrNilTask
	}
	return h.transport.Do(func(*reactor.Conn) { fn(h.conn) })
}

// Close has the loop call [Conn.Close], and does not wait for that. It fails for a bad code or
// reason, or as Do does.
func (h Handle) Close(code Code, reason string) error {
	if err := (status{code, reason}).check(); err != nil {
		return err
	}
	if err := h.Do(func(c *Conn) { _ = c.Close(code, reason) }); err != nil {
		return err
	}
	h.conn.senders.refuse()
	return nil
}
