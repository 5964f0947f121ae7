package stream

import (
	"errors"

	"github.com/ringloop/ringloop/internal/endpoint/buffer"
)

var errNotOpen = errors.New("ringloop: the connection has not had its OnOpen")

// LendRefusal returns why Lend may not be called, or nil. Before the connection is open, lent
// bytes could leave in clear ahead of a TLS handshake. Once it is about to close it waits for
// its queue to drain, which a steady lender would prevent.
func (c *Conn) LendRefusal() error {
	if err := c.endingRefusal(); err != nil || c.opened {
		return err
	}
	return errNotOpen
}

// HalfFull reports whether more than half of MaxOutput is queued.
func (c *Conn) HalfFull() bool { return c.outputInMemory() > c.site.MaxOutput/2 }

// Lend queues p, which never changes. The queue holds loan for as long as it refers to p.
// Lend reports false if p would pass MaxOutput, which changes nothing, or if a copy of it
// cannot be afforded, which aborts the connection (C37).
func (c *Conn) Lend(p []byte, loan *buffer.Loan) bool {
	switch {
	case len(p) > c.site.MaxOutput-c.outputInMemory():
		return false
	case len(p) < minBorrow:
		if c.enforceBudget(len(p)) != nil {
			return false
		}
		c.out.Append(&c.site.pool, p)
	default:
		c.out.Borrow(&c.site.pool, p, loan)
	}
	c.noteQueued(int64(len(p)))
	return true
}
