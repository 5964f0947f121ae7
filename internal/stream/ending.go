package stream

import (
	"cmp"
	"net"
)

// CloseWrite sends what is queued, then FIN (C15).
func (c *Conn) CloseWrite() error {
	if c.is(writeClosed) {
		return c.refusal()
	}
	c.stop(writeClosed)
	return nil
}

// Close sends what is queued, then FIN, and discards input until the peer is done (C14).
func (c *Conn) Close() error {
	if c.is(closing) {
		return net.ErrClosed
	}
	c.stop(writeClosed | closing)
	return nil
}

// CloseWithError is Finish, for a caller that wants to know if it came too late.
func (c *Conn) CloseWithError(err error) error {
	if c.is(closing) {
		return net.ErrClosed
	}
	c.Finish(err)
	return nil
}

// Finish stops reading, and closes once the offloaded work is answered. OnClose
// gets the first err that is not nil, unless something worse happens.
func (c *Conn) Finish(err error) {
	if c.is(closing) {
		return
	}
	if err != nil && c.extended().err == nil {
		c.err = err
	}
	c.state |= finishing
	c.closeIfFinished()
	c.touch()
}

func (c *Conn) closeIfFinished() {
	bothEnded := c.is(writeClosed) && c.is(toldEOF)
	if bothEnded || c.is(finishing) && (c.extras == nil || c.jobs.outstanding == 0) {
		_ = c.Close()
	}
}

// Abort drops the output and resets the peer (C15).
func (c *Conn) Abort(err error) {
	if !c.entry.Closed() && !c.is(released) {
		_ = c.shared.table.System.ResetOnClose(c.entry.FD())
		c.fail(cmp.Or(err, ErrAborted))
	}
}

// Misused ends the connection for a fault in the user's code.
func (c *Conn) Misused(err error) {
	c.shared.core.Report(err)
	c.Abort(err)
}

// fail ends the connection at once. The first cause is the one that OnClose gets.
func (c *Conn) fail(err error) {
	if !c.entry.Closed() {
		c.extended().err = err
		c.entry.Close()
		c.stop(writeClosed | closing)
	}
}

func (c *Conn) stop(facts state) {
	c.state |= facts
	if c.extras != nil && c.mailbox != nil {
		c.mailbox.seal()
	}
	c.touch()
}

// windDown takes the next step of CloseWrite or Close.
func (c *Conn) windDown() {
	if c.entry.Closed() {
		return
	}
	if c.is(closing) && !c.is(handshaking) {
		c.in.Release(&c.shared.pool)
	}
	switch {
	case !c.allSent():
	case c.is(closing) && c.is(peerEnded):
		c.entry.Close() // Sends FIN, if that is still to do.
		return
	case !c.is(sentFIN):
		c.state |= sentFIN
		if err := c.shared.table.System.CloseWrite(c.entry.FD()); err != nil {
			c.fail(err)
			return
		}
	}
	if c.is(closing) {
		c.watched()
	}
}

func (c *Conn) allSent() bool {
	return c.Queued() == 0 && (c.secure == nil || c.secure.saidGoodbye && c.secure.wire.Len() == 0)
}

// cause is the error for whatever was waiting when the connection ended.
func (c *Conn) cause() error {
	if c.extras != nil && c.err != nil {
		return c.err
	}
	return net.ErrClosed
}

// release frees everything, now that the descriptor is closed, and says goodbye.
func (c *Conn) release(settled bool) {
	c.state |= released
	c.shared.connections--
	c.shared.queued -= c.queued()
	c.in.Release(&c.shared.pool)
	c.out.Release(&c.shared.pool, settled)
	if c.secure != nil {
		c.releaseTLS(settled)
	}
	var err error
	if c.extras != nil {
		err = c.err
		c.timers.Close()
		for len(c.files) > 0 {
			c.dropFile()
		}
		if c.cancel != nil {
			c.cancel(c.cause())
			c.shared.core.Woke()
		}
	}

	defer c.contain()
	defer func() { // Deferred, so that it comes even if a listener calls runtime.Goexit.
		if c.is(opened) {
			c.events.Ended(err)
		} else {
			c.events.Failed(c.cause())
		}
	}()
	if c.extras != nil {
		c.answerWaiters()
	}
}
