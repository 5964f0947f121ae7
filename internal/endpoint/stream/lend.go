package stream

import (
	"errors"

	"github.com/ringloop/ringloop/internal/endpoint/buffer"
)

var errNotOpen = errors.New("ringloop: the connection has not had its OnOpen")

// LendRefusal returns why the connection takes no lent bytes, or nil. Before it is
// open, they could leave in clear ahead of a TLS handshake.
func (c *Conn) LendRefusal() error {
	switch {
	case c.refusesWrites():
		return c.writeRefusal()
	case c.discardsInput():
		return errFinishing
	case !c.opened:
		return errNotOpen
	}
	return nil
}

// TakesLoans reports whether Lend may be called. A connection that is about to close waits
// for its queue to drain, which a steady lender would prevent.
func (c *Conn) TakesLoans() bool { return !c.refusesWrites() && !c.discardsInput() }

// HalfFull reports whether more than half of MaxOutput is queued.
func (c *Conn) HalfFull() bool { return c.out.Len()+c.stage().heldOutput() > c.site.MaxOutput/2 }

// Lend queues p, which never changes. The queue holds
// loan for as long as it refers to p. Lend reports false if p would pass MaxOutput, which
// changes nothing, or if a copy of it cannot be afforded, which aborts the connection (C37).
func (c *Conn) Lend(p []byte, loan *buffer.Loan) bool {
	switch {
	case len(p) > c.site.MaxOutput-c.out.Len()-c.stage().heldOutput():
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
