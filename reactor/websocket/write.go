package websocket

import (
	"net"
	"unicode/utf8"

	"github.com/ringloop/ringloop/reactor"
)

// Write sends p as one message, after all earlier ones, and never blocks. The caller may reuse
// p as soon as it returns. Call it only on c's loop; elsewhere use [Conn.Handle].
//
// Text that is not UTF-8 gives [ErrInvalidText], and harms nothing. Once either side has begun
// to close, Write returns [net.ErrClosed]. Past [reactor.ConnConfig.MaxOutput] it aborts the
// connection and returns [reactor.ErrOutputFull]; watch Writable to stay clear of that.
func (c *Conn) Write(k Kind, p []byte) error {
	if c.ending != nil {
		return net.ErrClosed
	}
	if err := checkMessage(k, p); err != nil {
		return err
	}
	first := finalBit | byte(k)
	if b := compress(p, c.terms.compressed); b != nil {
		err := c.writeFrame(first|compressedBit, b.bytes)
		b.release()
		return err
	}
	return c.writeFrame(first, p)
}

// Writable reports whether more messages are welcome, as [reactor.Conn.Writable] does. OnDrain
// tells when they are again. It is false for good once either side has begun to close.
func (c *Conn) Writable() bool { return c.ending == nil && c.transport.Writable() }

func checkMessage(k Kind, p []byte) error {
	switch {
	case k == Binary:
		return nil
	case k != Text:
		return badSetting("a message of %v, want Text or Binary", k)
	case !utf8.Valid(p):
		return ErrInvalidText
	}
	return nil
}

// compress is deflate, or nil if p is not to be compressed.
func compress(p []byte, allowed bool) *buffer {
	if !allowed || len(p) < minCompressed {
		return nil
	}
	return deflate(p)
}

// writeFrame cannot leave half a frame on a live connection, since a write that fails ends it.
func (c *Conn) writeFrame(first byte, payload []byte) error {
	if c.terms.client {
		return writeAndRelease(c.transport, newFrame(first, payload, true))
	}
	c.transport.Write(appendHeader(c.scratch[:0], first, len(payload)))
	_, err := c.transport.Write(payload)
	return err
}

func writeAndRelease(transport *reactor.Conn, frame *buffer) error {
	_, err := transport.Write(frame.bytes)
	frame.release()
	return err
}

// newMessageFrame returns p as one frame, which the caller must release.
func newMessageFrame(k Kind, p []byte, compressed, masked bool) *buffer {
	first := finalBit | byte(k)
	if b := compress(p, compressed); b != nil {
		defer b.release()
		return newFrame(first|compressedBit, b.bytes, masked)
	}
	return newFrame(first, p, masked)
}
