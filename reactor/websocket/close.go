package websocket

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/reactor"
)

var errNoCloseFrame = fmt.Errorf("websocket: the connection ended without a close frame: %w", io.ErrUnexpectedEOF)

// ending is the close handshake. Our frame may be sent before the peer's arrives or after it,
// and proceed takes the step that follows both.
type ending struct {
	ours, theirs status // theirs is zero until it arrives.
	sent         bool
	peerDone     bool  // Its input has ended.
	err          error // The peer's fault, or the timeout. No frame is read after it.
	skip         int64 // What is still to come of a payload that nobody wants.
}

func (e *ending) received() bool { return e.theirs.code != 0 }

// Close begins the close handshake, and does not wait: OnClose tells how it went. The close frame
// follows all that Write, a Handle or a Topic has accepted. Messages that arrive from now on are
// discarded. The peer has [Config.CloseTimeout] to answer.
//
// The reason is UTF-8 of at most 123 bytes, and [NoStatus] takes none. A bad code or reason is an
// error, and leaves the connection open. Once either side has begun to close, Close returns
// [net.ErrClosed]. Call it only on c's loop.
func (c *Conn) Close(code Code, reason string) error {
	s := status{code, reason}
	if err := s.check(); err != nil {
		return err
	}
	if c.ending != nil {
		return net.ErrClosed
	}
	c.beginClose(&ending{ours: s})
	return nil
}

// PeerStatus returns what the peer's close frame said, for use in OnClose. The code is [NoStatus]
// if the frame had none, and [AbnormalClosure] if no valid one has arrived.
func (c *Conn) PeerStatus() (code Code, reason string) {
	if e := c.ending; e != nil && e.received() {
		return e.theirs.code, e.theirs.reason
	}
	return AbnormalClosure, ""
}

func (c *Conn) beginClose(e *ending) {
	c.transport.UnsubscribeAll() // What has been published goes first, and nothing follows.
	c.ending, e.skip = e, c.dropMessage()

	// The peer's answer must be read, whatever was holding its messages back.
	c.keepReading()
	c.transport.ResumeRead()
	c.forgetWaitingPongs()

	c.transport.SetTimeouts(reactor.Timeouts{}) // No ping may follow the close frame.
	c.limitClose(measureProgress(c.transport))

	switch used, busy := c.senders.shut(); {
	case !used:
		c.sendClose()
	case !busy:
		c.sendCloseAfterSends(c.transport.Handle())
	}
}

// sendCloseAfterSends puts the close frame behind what Handles have on its way to the loop.
// Any goroutine may call it.
func (c *Conn) sendCloseAfterSends(h reactor.Handle) {
	_ = h.Do(func(*reactor.Conn) { c.sendClose() }) // If the queue is full, the timeout ends the connection.
}

func (c *Conn) sendClose() {
	c.ending.sent = c.writeFrame(finalBit|opClose, c.ending.ours.payload()) == nil
	c.proceed()
}

func (c *Conn) closeReceived(payload []byte) error {
	theirs, err := parseStatus(payload)
	switch {
	case err != nil:
		return err
	case c.ending == nil:
		c.beginClose(&ending{ours: status{code: theirs.code}, theirs: theirs})
	default:
		c.ending.theirs = theirs
		c.proceed()
	}
	return nil
}

// fail closes the connection for a fault of the peer.
func (c *Conn) fail(fault error) {
	if c.ending == nil {
		c.beginClose(&ending{ours: statusFor(fault), err: fault})
	} else {
		c.ending.err = fault
		c.proceed()
	}
}

// awaitClose is OnData for a connection that is closing. It looks only for the peer's close frame.
func (c *Conn) awaitClose(in []byte) (used int) {
	e := c.ending
	switch {
	case e.received() || e.err != nil:
		return len(in)
	case e.skip > 0:
		used = int(min(e.skip, int64(len(in))))
		e.skip -= int64(used)
		return used
	}
	h, used, err := c.terms.parseHeader(in)
	switch {
	case used == 0:
	case h.control():
		used, err = c.readControl(h, used, in)
	default:
		e.skip = h.length
	}
	if err != nil {
		c.fail(err)
		return len(in)
	}
	return used
}

func (c *Conn) inputEnded() {
	if c.ending == nil {
		c.transport.UnsubscribeAll()
		c.ending = new(ending)
		c.senders.refuse()
		_ = c.transport.CloseWithError(errNoCloseFrame)
		return
	}
	c.ending.peerDone = true
	c.proceed()
}

// proceed ends the transport's output, once the handshake has gone as far as it will.
// A client leaves the first FIN to the server (RFC 6455, section 7.1.1).
func (c *Conn) proceed() {
	switch e := c.ending; {
	case !e.sent:
	case e.peerDone || e.received() && !c.terms.client:
		c.transport.Close()
	case e.err != nil:
		// Close would give a peer that is still sending only a second, and then the reset
		// could keep it from reading why.
		c.transport.CloseWrite()
	}
}

// limitClose ends the connection after the timeout, unless the peer is working through a backlog.
func (c *Conn) limitClose(before progress) {
	c.transport.AfterFunc(c.terms.closeTimeout, func() {
		now := measureProgress(c.transport)
		if now.reducedBacklogOf(before) {
			c.limitClose(now)
			return
		}
		e := c.ending
		if e.err == nil && (now.backlog || !e.sent || !e.received()) {
			e.err = fmt.Errorf("websocket: the peer did not finish closing within %v: %w", c.terms.closeTimeout, os.ErrDeadlineExceeded)
		}
		if now.backlog {
			c.transport.Abort(e.err)
		} else {
			_ = c.transport.CloseWithError(e.err)
		}
	})
}

// ended takes the transport's last error, and returns the one for OnClose.
func (c *Conn) ended(err error) error {
	c.dropMessage()
	if c.ending == nil {
		c.ending = new(ending)
	}
	e := c.ending
	switch complete := e.sent && e.received(); {
	case !complete && err == nil:
		err = errNoCloseFrame
	case complete && errors.Is(err, io.ErrUnexpectedEOF): // TLS without close_notify, though the close frame proves the stream whole.
		err = nil
	case e.received() && (errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)): // It did not wait for our answer.
		err = nil
	}
	return cmp.Or(e.err, err)
}
