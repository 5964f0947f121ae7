package stream

import (
	"errors"
	"syscall"
)

// minBorrowedCost is the least that a borrowed write counts toward maxSend. A writer that never
// had to wait would keep its P, which the loop may need, until the runtime preempted it (C6).
const minBorrowedCost = maxSend / 32

// WriteBorrowed is a send through the mailbox that needs no hand-off, for a goroutine that has
// borrowed the loop. It takes all of p or none, and none if any output is ahead. It returns how much
// the kernel has, and what it leaves to the loop, as [executor.Core.Borrow] asks.
func (c *Conn) WriteBorrowed(p []byte) (taken bool, sent int, unfinished func()) {
	if len(p) == 0 || c.queued() > 0 || !c.canWriteDirectly() || !c.Mailbox().Reserve(len(p)) {
		return false, 0, nil
	}
	bufs := append(c.site.vector[:0], p)
	sent, err := c.entry.Write(bufs)
	clear(bufs)
	c.directKiB += int16(max(len(p), minBorrowedCost) >> 10)
	if err != nil && !errors.Is(err, syscall.EAGAIN) {
		c.mailbox.Delivered(len(p), c.written, false)
		// This call has taken the error, so the loop must hear of it before the receive ends.
		return true, 0, func() { c.socketFailed(err) }
	}
	if sent > 0 {
		c.noteSentDirectly(sent, sent)
	}
	if rest := p[sent:]; len(rest) > 0 {
		c.out.Append(&c.site.pool, rest)
		c.noteQueued(int64(len(rest)))
	}
	c.mailbox.Delivered(len(p), c.written, true)
	if c.watchdog != nil || c.site.table.Pending() { // Both are seen to at the end of a turn.
		unfinished = func() { _ = c.enforceBudget(0) } // OnClose tells.
	}
	return true, sent, unfinished
}
