//go:build linux

package load

import "errors"

// echo is the dialect of bytes that come back as they were sent.
type echo struct {
	from int // The client whose part of the text it carries.
}

func (echo) greet(*stream) error { return nil }

func (e echo) request(c *stream, first int64, n int) (err error) {
	offset, size := first*int64(c.cfg.Size), n*c.cfg.Size
	// In clear, the backlog is a piece of the text: copies would take gigabytes.
	switch owed := len(c.sock.backlog); {
	case c.cfg.TLS != nil:
		_, err = c.wire.Write(c.text.at(e.from, offset, size))
	case owed == 0:
		c.sock.backlog, err = c.sock.send(c.text.at(e.from, offset, size))
	default:
		c.sock.backlog = c.text.at(e.from, offset-int64(owed), owed+size)
	}
	return err
}

func (e echo) check(c *stream, in []byte) error {
	if err := e.compare(c, in); err != nil {
		return err
	}
	for (c.replied+1)*int64(c.cfg.Size) <= c.received {
		c.replied++
	}
	return nil
}

// compare takes in the next bytes of the text.
func (e echo) compare(c *stream, in []byte) error {
	offset := c.received
	c.received += int64(len(in))
	if c.received > c.sent*int64(c.cfg.Size) {
		return errors.New("wrong echo: more bytes came back than were sent")
	}
	return c.text.check(e.from, offset, in)
}
