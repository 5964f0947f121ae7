package stream

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

const (
	// maxSend is the most that a connection sends before others have their turn (C6).
	maxSend = 512 << 10
	// minDirectWrite is the least output that can be worth a system call of its own.
	minDirectWrite = 8 << 10
	// minBorrow is the size at which tracking shared bytes costs less than a copy.
	minBorrow = 512
)

// Write queues a copy of p.
func (c *Conn) Write(p []byte) error {
	if c.refusesWrites() {
		return c.writeRefusal()
	}
	if err := c.enforceMaxOutput(len(p)); err != nil {
		return err
	}
	return c.write(p)
}

// write is Write for bytes that have been accepted, whatever has happened since.
func (c *Conn) write(p []byte) error {
	before := c.written
	if len(p) >= minDirectWrite && len(p) >= c.entry.DirectFrom() && c.canWriteDirectly() {
		n, err := c.writeDirectly(p)
		if err != nil {
			return err
		}
		p = p[n:]
	}
	if err := c.enforceBudget(len(p)); err != nil {
		if c.written > before { // An error would say that none of p was taken. OnClose tells.
			return nil
		}
		return err
	}
	c.out.Append(&c.site.pool, p)
	c.noteQueued(int64(len(p)))
	return nil
}

// WriteShared queues p itself.
func (c *Conn) WriteShared(p []byte) error {
	if len(p) < minBorrow || c.refusesWrites() {
		return c.Write(p)
	}
	if err := c.enforceMaxOutput(len(p)); err != nil {
		return err
	}
	c.out.Borrow(&c.site.pool, p, nil)
	c.noteQueued(int64(len(p)))
	return nil
}

// endingRefusal returns nil only if the connection takes writes, and is not about to close.
func (c *Conn) endingRefusal() error {
	switch {
	case c.refusesWrites():
		return c.writeRefusal()
	case c.discardsInput():
		return errFinishing
	}
	return nil
}

func (c *Conn) writeRefusal() error {
	switch {
	case c.closingOrLater():
		return net.ErrClosed
	case c.output == outputFailed:
		return fmt.Errorf("%w: %w", net.ErrClosed, c.endError())
	}
	return errWriteClosed
}

// outputInMemory returns what counts toward MaxOutput: the unsent output, files aside.
func (c *Conn) outputInMemory() int { return c.out.Len() + c.stage().heldOutput() }

// enforceMaxOutput aborts rather than refuse, which would leave a hole in the stream (C10).
func (c *Conn) enforceMaxOutput(more int) error {
	if more <= c.site.MaxOutput-c.outputInMemory() {
		return nil
	}
	err := c.site.outputFull()
	c.Abort(err)
	return err
}

func (s *Settings) outputFull() error {
	return fmt.Errorf("%w: more than MaxOutput, %d bytes", ErrOutputFull, s.MaxOutput)
}

// canWriteDirectly reports whether only a little output is ahead, which can go in
// the same call: typically the header of a large message.
func (c *Conn) canWriteDirectly() bool {
	return c.directKiB < maxSend>>10 && c.out.Len() < minDirectWrite && c.drain != unwritable && c.output != outputFailed &&
		!c.entry.InFlight(selector.Send) && len(c.queuedFiles()) == 0 && c.stage().transparent()
}

// writeDirectly spares a copy of as much of p as the socket takes now.
func (c *Conn) writeDirectly(p []byte) (int, error) {
	ahead := c.out.Len()
	bufs := append(c.out.Front(c.site.vector[:0], ahead), p[:min(len(p), maxSend)])
	n, err := c.entry.Write(bufs)
	clear(bufs)
	if errors.Is(err, syscall.EAGAIN) {
		c.directKiB = maxSend >> 10
		return 0, nil
	} else if err != nil {
		c.socketFailed(err)
		return 0, err
	}
	c.directKiB += int16(n >> 10)
	c.out.Discard(&c.site.pool, min(n, ahead))
	taken := max(n-ahead, 0)
	c.noteSentDirectly(n, taken)
	return taken, nil
}

// noteQueued accounts for n more bytes of output.
func (c *Conn) noteQueued(n int64) {
	c.written += n
	c.site.queued += int(n)
	if c.queued() > c.site.HighWater || len(c.queuedFiles()) > filesHighWater {
		c.drain = unwritable
		c.pauseForOutput()
	}
	c.updateMailbox()
	c.needFlush()
}

// noteSent accounts for n bytes of output that have reached the kernel.
func (c *Conn) noteSent(n int) {
	c.sent += int64(n)
	c.site.queued -= n
	c.watchdog.noteOutput()
	c.updateMailbox()
	if x := c.extras; x != nil && (len(x.waiters) > 0 || x.flow != nil && x.flow.back.awaitsOutput()) {
		c.needCallbacks() // Listeners are callbacks, and this may be inside Write.
	}
}

// noteSentDirectly accounts for n bytes that have reached the kernel, of which the last
// unqueued were never in the queue.
func (c *Conn) noteSentDirectly(n, unqueued int) {
	c.written += int64(unqueued)
	c.site.queued += unqueued
	c.site.bytesWritten += uint64(n)
	c.noteSent(n)
}

func (c *Conn) queued() int { return int(c.written - c.sent) }

// Queued returns the output that has not reached the kernel.
func (c *Conn) Queued() int {
	switch {
	case c.phase == phaseReleased:
		return 0
	case c.mailbox != nil:
		return c.queued() + c.mailbox.InTransit()
	}
	return c.queued()
}

// Unacknowledged adds the kernel's queue to Queued, if the socket can tell.
func (c *Conn) Unacknowledged() (n int) {
	if !c.closed() {
		n, _ = c.site.system.Unacknowledged(c.entry.FD())
	}
	return c.Queued() + n
}

// Written returns how much output the connection has taken in all.
func (c *Conn) Written() int64 { return c.written }

// Writable reports whether more output is welcome (C8).
func (c *Conn) Writable() bool { return c.drain != unwritable && !c.refusesWrites() }

func (c *Conn) deliverDrain() {
	if !c.drainDue() || c.queued() >= c.site.LowWater || len(c.queuedFiles()) > filesLowWater || c.closed() {
		return
	}
	c.drain = noDrainDue
	c.pauses &^= pausedByOutput
	c.updateMailbox()
	if c.opened && !c.refusesWrites() {
		c.events.Drained()
	}
}
