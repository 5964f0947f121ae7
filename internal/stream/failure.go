package stream

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// A socket fails in one of three calls: a send, a receive, or the poll that stands in
// while nothing is being received. Whichever comes first takes the error, and the input
// that had arrived can still be read. So a failure stops the output at once, and the
// connection ends when its receive has (C28).

// departureGrace is how long a connection outlives a Unix peer that closed in good
// order. Such a peer often expects no answer, and its last request still needs doing.
const departureGrace = time.Second

// socketFailed takes the error of a call on the socket.
func (c *Conn) socketFailed(err error) {
	switch {
	case c.entry.Closed():
	case errors.Is(err, syscall.EPIPE): // What a reset gives behind the peer's FIN, or once its error is taken.
		c.breakOff(err)
	case errors.Is(err, syscall.ECONNRESET) || !c.connected():
		if !c.is(inputCut|peerEnded) && (c.secure == nil || !c.secure.cut) {
			c.state |= inputCut
			c.extended().err = err // A better account than an EPIPE that came first.
		}
		c.breakOff(err)
	default: // The fault is ours or a file's, and the peer is still there.
		c.Abort(err)
	}
}

func (c *Conn) connected() bool {
	_, err := c.shared.table.System.PeerAddress(c.entry.FD())
	return err == nil
}

// breakOff gives up the output.
func (c *Conn) breakOff(err error) {
	if c.entry.Closed() || c.is(broken) {
		return
	}
	c.extended().err = err
	c.state &^= backlogged // It would never drain.
	c.entry.Cancel(selector.Send)
	c.stop(broken | writeClosed)
}

// outputLost reports whether it is certain that no more output will reach the kernel.
func (c *Conn) outputLost() bool {
	return c.is(released) || c.is(broken) && !c.entry.InFlight(selector.Send)
}

// holdsInput reports whether there are bytes that the handler has yet to be offered.
func (c *Conn) holdsInput() bool { return c.is(fresh) && c.in.Len() > 0 }

// concludeBroken ends a broken connection, unless its handler has more to hear.
func (c *Conn) concludeBroken() {
	switch {
	case !c.outputLost():
	case c.is(closing | finishing):
		c.fail(c.err)
	case !c.is(peerEnded):
	case !c.holdsInput() || c.is(inputCut) && c.is(undeliverable):
		c.fail(c.err)
	default:
		c.awaitResume()
	}
}

// awaitResume gives the handler time to take input that is whole.
func (c *Conn) awaitResume() {
	if c.is(overloaded) && !c.is(paused) { // It waits for work whose answer nobody can get.
		c.cancelContext()
	}
	if !c.is(expiring) {
		c.state |= expiring
		c.AfterFunc(c.settings.CloseTimeout, func() { c.fail(c.err) })
	}
}

// watchPeer looks out for a failure while no receive does (C29). Once begun the poll
// stays, which costs a relay less than one for each pause.
func (c *Conn) watchPeer() {
	switch {
	case c.is(closing | endInDoubt | expiring):
	case c.is(hungUp):
		c.awaitDeparture()
	case !c.entry.InFlight(selector.Poll) && c.nextFile() == nil:
		if c.entry.Poll(selector.Failed); c.entry.InFlight(selector.Poll) {
			c.state |= watching
		}
	}
}

func (c *Conn) pollEnded(errno syscall.Errno) {
	watched := c.is(watching)
	c.state &^= watching
	c.touch()
	switch {
	case errno == syscall.ECANCELED:
	case errno != 0:
		c.Abort(os.NewSyscallError("poll", errno))
	case watched:
		c.state |= hungUp
		if err := c.shared.table.System.TakeError(c.entry.FD()); err != nil {
			c.socketFailed(err)
		}
	}
}

// awaitDeparture is for a hang-up without an error, which is how a Unix peer closes. Its
// input is whole, so the handler gets all of that first.
func (c *Conn) awaitDeparture() {
	heldBack := !c.is(peerEnded) || c.holdsInput() || c.is(paused) && !c.is(toldEOF)
	if heldBack || c.entry.Kind() != selector.Unix || c.is(broken|sentFIN) {
		return
	}
	c.state |= expiring
	c.AfterFunc(departureGrace, func() {
		if c.Queued() > 0 || c.jobs.outstanding > 0 {
			c.breakOff(errBrokenPipe)
		} else {
			_ = c.Close()
		}
	})
}
