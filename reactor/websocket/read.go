package websocket

import (
	"context"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/ringloop/ringloop/reactor"
)

// maxInflatedOnLoop is the largest payload that the loop inflates itself. The work depends on the
// payload as well as on the message: one of 16 MiB can take seconds, and inflate to nothing.
const maxInflatedOnLoop = 128 << 10

// message is one that comes in fragments, or in several reads. It is gathered here and not
// left with the transport, so that MaxInput does not limit it, and bad text is found early.
type message struct {
	*buffer
	kind       Kind
	compressed bool
	offloaded  bool   // It is whole, and only the last byte of its input is unused.
	checked    int    // How much of its text is known to be valid.
	frame      header // The latest, with the length and key for what is still to come of it.
}

var spareMessages = sync.Pool{New: func() any { return new(message) }}

func (m *message) release() {
	m.buffer.release()
	*m = message{}
	spareMessages.Put(m)
}

// read uses the next frame of an open connection, or as much of it as there is.
func (c *Conn) read(in []byte) (used int, err error) {
	if c.message != nil && c.message.frame.length > 0 {
		return c.gather(in)
	}
	h, size, err := c.terms.parseHeader(in)
	if size == 0 {
		return 0, err
	}
	if h.control() {
		return c.readControl(h, size, in)
	}
	if err := c.admit(h); err != nil {
		return 0, err
	}

	in = in[size:]
	if c.message == nil && h.final() && h.length <= int64(len(in)) {
		payload := in[:h.length:h.length]
		h.key.apply(payload)
		return size + len(payload), c.deliver(Kind(h.opcode()), h.compressed(), payload, 0)
	}
	if c.message == nil {
		m := spareMessages.Get().(*message)
		m.buffer, m.kind, m.compressed = newBuffer(int(min(h.length, int64(len(in))))), Kind(h.opcode()), h.compressed()
		c.message = m
	}
	c.message.frame = h
	used, err = c.gather(in)
	return size + used, err
}

// admit checks a data frame against those before it, and against the limit.
func (c *Conn) admit(h header) error {
	m, compressed, have := c.message, h.compressed(), 0
	switch continues := h.opcode() == opContinuation; {
	case continues && m == nil:
		return violation("a fragment continues no message")
	case continues:
		compressed, have = m.compressed, len(m.bytes)
	case m != nil:
		return violation("a message begins inside another")
	}
	limit := c.terms.maxMessage
	if compressed {
		limit = maxDeflated(limit)
	}
	if h.length > limit-int64(have) {
		return tooLarge(c.terms.maxMessage)
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: more than MaxMessage, %d bytes", ErrTooLarge, limit)
}

// gather adds what in has of the present frame to the message, and delivers that if it is whole.
func (c *Conn) gather(in []byte) (used int, err error) {
	m := c.message
	if m.offloaded {
		return 1, c.deliverGathered(m)
	}
	in = in[:min(int64(len(in)), m.frame.length)]
	m.frame.key = m.frame.key.apply(in)
	m.frame.length -= int64(len(in))
	_, _ = m.Write(in)

	switch {
	case m.frame.length > 0 || !m.frame.final():
		c.transport.SetBuffered(cap(m.bytes))
		return len(in), m.checkText()
	case m.compressed && len(m.bytes) > maxInflatedOnLoop:
		c.inflateOffLoop(m)
		return len(in) - 1, nil // With an empty last fragment, that byte is the header's.
	}
	return len(in), c.deliverGathered(m)
}

func (c *Conn) deliverGathered(m *message) error {
	c.message = nil // Or a Close in OnMessage would release the bytes.
	c.transport.SetBuffered(0)
	err := c.deliver(m.kind, m.compressed, m.bytes, m.checked)
	m.release()
	return err
}

// inflateOffLoop holds reading until a goroutine has inflated m. The caller leaves one byte unused,
// and m is delivered when the transport offers that again, so any pause that begins meanwhile holds.
func (c *Conn) inflateOffLoop(m *message) {
	payload, limit, release := m.buffer, c.terms.maxMessage, c.transport.HoldRead()
	m.buffer, m.offloaded, m.frame.length = newBuffer(0), true, 1
	reactor.Offload(c.transport, nil, func(context.Context) (*buffer, error) {
		defer payload.release()
		return inflate(payload.bytes, limit)
	}, func(inflated *buffer, err error) {
		release()
		switch {
		case c.ending != nil: // It has dropped m.
		case err != nil:
			c.fail(err)
		default:
			m.buffer, m.compressed = inflated, false
			c.transport.SetBuffered(cap(m.bytes))
		}
	})
}

// checkText checks the text that has arrived, but for a last character that may yet be completed.
func (m *message) checkText() error {
	if m.kind != Text || m.compressed {
		return nil
	}
	text := m.bytes[m.checked:]
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) { // It takes a hopeless start for a full one.
				text = text[:i]
			}
			break
		}
	}
	if !utf8.Valid(text) {
		return ErrInvalidText
	}
	m.checked += len(text)
	return nil
}

// deliver gives the handler a whole message, of whose text the first checked bytes are valid.
func (c *Conn) deliver(k Kind, compressed bool, p []byte, checked int) error {
	switch {
	case compressed:
		return c.deliverInflated(k, p)
	case k == Text && !utf8.Valid(p[checked:]):
		return ErrInvalidText
	}
	c.handler.OnMessage(c, k, p)
	if c.ending == nil && !c.transport.Writable() {
		c.transport.SetWhenUnwritable(0) // As configured, until OnDrain.
	}
	return nil
}

// keepReading puts off the pause of an unwritable connection until a message has been delivered.
// Otherwise output that is topped up at each OnDrain would keep even a ping or a close frame unread.
func (c *Conn) keepReading() { c.transport.SetWhenUnwritable(reactor.KeepReading) }

func (c *Conn) deliverInflated(k Kind, payload []byte) error {
	b, err := inflate(payload, c.terms.maxMessage)
	if err != nil {
		return err
	}
	defer b.release()
	return c.deliver(k, false, b.bytes, 0)
}

// dropMessage gives up a message that is partly there, and returns how much of its present
// frame is still to come.
func (c *Conn) dropMessage() (rest int64) {
	if m := c.message; m != nil {
		c.message, rest = nil, m.frame.length
		m.release()
		c.transport.SetBuffered(0)
	}
	return rest
}

// readControl uses a control frame, whose header has this size, once all of it is there.
func (c *Conn) readControl(h header, size int, in []byte) (used int, err error) {
	used = size + int(h.length)
	if len(in) < used {
		return 0, nil
	}
	payload := in[size:used]
	h.key.apply(payload)
	switch {
	case h.opcode() == opClose:
		err = c.closeReceived(payload)
	case h.opcode() == opPing && c.ending == nil:
		c.answerPing(payload)
	}
	return used, err
}
