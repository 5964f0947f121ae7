package stream

import (
	"cmp"
	"net"
)

// A connection ends in one of three ways. Finish waits for the handler's remaining work and
// then calls Close. Close waits for the output to leave. Abort waits for nothing.

// Remaining is the handler's work that Finish waits for.
type Remaining uint8

const (
	// JobsOnly is the offloaded work.
	JobsOnly Remaining = iota
	// JobsAndDrain also lets a handler go on writing in OnDrain. Closing between two
	// of its pieces would make a part of the stream look like the whole.
	JobsAndDrain
)

// Finish stops delivering input, and closes once the remaining work is done. OnClose
// gets the first err that is not nil, unless closing fails.
func (c *Conn) Finish(err error, work Remaining) error {
	if c.closingOrLater() {
		return net.ErrClosed
	}
	if err != nil && c.endError() == nil {
		c.setEndError(err)
	}
	if work == JobsAndDrain {
		c.advancePhase(phaseDraining)
	} else {
		c.advancePhase(phaseFinishing)
	}
	c.closeIfFinished()
	return nil
}

func (c *Conn) closeIfFinished() {
	bothEnded := c.refusesWrites() && c.input == inputEOFDelivered
	workDone := c.discardsInput() && !c.awaitsDrain() && c.unansweredJobs() == 0
	if bothEnded || workDone {
		_ = c.Close()
	}
}

// CloseWrite sends what is queued, then FIN (C15).
func (c *Conn) CloseWrite() error {
	if c.refusesWrites() {
		return c.writeRefusal()
	}
	c.advanceOutput(outputEnding)
	c.stage().endOutput()
	return nil
}

// Close sends what is queued, then FIN, and discards input until the peer is done (C14).
func (c *Conn) Close() error {
	if c.closingOrLater() {
		return net.ErrClosed
	}
	c.advancePhase(phaseClosing)
	c.stage().endOutput()
	return nil
}

// Abort drops the output and resets the peer (C15).
func (c *Conn) Abort(err error) {
	if c.closed() {
		return
	}
	if c.output == outputFailed {
		err = c.endError()
	}
	_ = c.site.system.ResetOnClose(c.entry.FD())
	c.closeSocket(cmp.Or(err, ErrAborted))
}

// abortUnlessSent is for a connection that has run out of time. If its stream is finished
// and all in the kernel, the kernel goes on delivering it, as after any close(2).
func (c *Conn) abortUnlessSent(err error) {
	if (c.output == outputEnding || c.output == outputEnded) && c.Queued() == 0 && !c.detaching() {
		c.closeSocket(err)
	} else {
		c.Abort(err)
	}
}

// closeSocket is the last step of every ending. The first call sets what OnClose gets.
func (c *Conn) closeSocket(err error) {
	if c.closed() {
		return
	}
	if f := c.flow(); f != nil {
		f.closing(err)
	}
	c.setEndError(err)
	c.advancePhase(phaseClosed)
}

// continueEnding is the part of a flush that follows CloseWrite, Close or a failure.
func (c *Conn) continueEnding() {
	if c.closed() {
		return
	}
	if c.output == outputFailed {
		c.closeAfterFailure()
		return
	}
	if c.detaching() {
		c.continueDetaching()
		return
	}
	closing := c.phase == phaseClosing
	if closing && c.handshaking() {
		c.stage().abandonHandshake()
	}
	if closing && !c.handshaking() {
		c.in.Release(&c.site.pool)
	}
	switch {
	case c.Queued() > 0 || !c.stage().outputDone():
	case closing && (c.input >= inputEnded || c.extras != nil && c.extras.resetsOnClose):
		c.closeSocket(c.endError()) // close(2) sends FIN, if that is still to do.
		return
	case c.output == outputEnding:
		c.advanceOutput(outputEnded)
		if err := c.site.system.CloseWrite(c.entry.FD()); err != nil {
			c.socketFailed(err)
			return
		}
	}
	if closing {
		c.ensureWatchdog()
	}
}

// endError is what OnClose would get now.
func (c *Conn) endError() error {
	if c.extras == nil {
		return nil
	}
	return c.extras.err
}

func (c *Conn) setEndError(err error) {
	if err != nil || c.extras != nil {
		c.ensureExtras().err = err
	}
}

// cause is the error for whatever was waiting when the connection ended.
func (c *Conn) cause() error { return cmp.Or(c.endError(), net.ErrClosed) }

// release frees everything, now that the descriptor is closed, and makes the last callback.
func (c *Conn) release(settled bool) {
	c.SetBuffered(0)
	c.advancePhase(phaseReleased)
	c.site.connections--
	c.site.queued -= c.queued()
	defer c.in.Release(&c.site.pool) // OnClose may ask for it.
	c.out.Release(&c.site.pool, settled)
	c.stage().release(settled)
	c.site.timeouts.remove(c.watchdog)
	if x := c.extras; x != nil {
		x.timers.Close()
		for len(x.files) > 0 {
			c.dropFile()
		}
		c.cancelContext()
		if x.handover != nil {
			defer c.endHandover()()
		}
	}

	defer c.recoverCallback()
	defer func() { // Deferred, so that it comes even if a listener calls runtime.Goexit.
		if c.opened {
			c.events.Ended(c.endError())
		} else {
			c.events.Failed(c.cause())
		}
	}()
	c.answerWaiters()
}
