package stream

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// A socket fails in one of three calls: a send, a receive, or the poll that stands in
// while nothing is being received. Whichever comes first takes the error, and the input
// that had arrived can still be read. So a failure stops the output at once, and the
// connection ends when its receive has (C28).

// socketFailed takes the error of a call on the socket.
func (c *Conn) socketFailed(err error) {
	switch {
	case c.closed():
	case errors.Is(err, syscall.EPIPE): // A reset that followed the peer's FIN, or whose error is taken.
		c.failOutput(err)
	case errors.Is(err, syscall.ECONNRESET) || !c.connected():
		if c.input < inputEnded && !c.inputCut {
			c.inputCut = true
			c.setEndError(err) // It says more than an EPIPE that came first.
		}
		c.failOutput(err)
	default: // The fault is ours or a file's, and the peer is still there.
		c.Abort(err)
	}
}

func (c *Conn) connected() bool {
	return c.site.system.Ready(c.entry.FD(), selector.Failed)&selector.HangUp == 0
}

// failOutput gives up the output. The first failure is the one that OnClose gets.
func (c *Conn) failOutput(err error) {
	if c.closed() {
		return
	}
	if c.output != outputFailed {
		c.setEndError(err)
	}
	c.pauses &^= pausedByOutput // It would never drain.
	c.entry.Cancel(selector.Send)
	c.advanceOutput(outputFailed)
}

// outputLost reports whether it is certain that no more output will reach the kernel.
func (c *Conn) outputLost() bool {
	return c.phase == phaseReleased || c.output == outputFailed && !c.entry.InFlight(selector.Send)
}

// closeAfterFailure ends a connection whose output has failed, unless its handler has
// more input to get.
func (c *Conn) closeAfterFailure() {
	if c.holdsLastInput() {
		c.resume(pausedByRelay)
	}
	holdsInput := c.unoffered && c.in.Len() > 0
	switch {
	case !c.outputLost():
	case c.discardsInput():
		c.closeSocket(c.endError())
	case c.input < inputEnded || c.handshaking(): // The receive or the handshake is about to end.
	case c.deliversInput() && (holdsInput || !c.inputCut):
		c.needCallbacks()
	case c.inputCut:
		c.closeSocket(c.endError())
	case !holdsInput:
		c.closeWithoutEOF()
	case !c.inGracePeriod:
		c.inGracePeriod = true
		c.awaitResume()
	}
}

// awaitResume keeps whole input for as long as the paused handler goes on taking some.
func (c *Conn) awaitResume() {
	if c.unansweredJobs() > 0 { // Nobody can get their answers.
		c.cancelContext()
	}
	held := c.in.Len()
	c.AfterFunc(c.site.CloseTimeout, func() {
		if c.in.Len() < held {
			c.awaitResume()
		} else {
			c.closeWithoutEOF()
		}
	})
}

// closeWithoutEOF is for a whole input whose OnEOF a pause holds back. The error then has to
// say that the peer had finished: EPIPE is what the kernel gives for a reset after a FIN.
func (c *Conn) closeWithoutEOF() {
	err := c.endError()
	if truncation := c.stage().truncation(); truncation != nil {
		err = truncation
	} else if !errors.Is(err, syscall.EPIPE) {
		err = fmt.Errorf("%w: %w", errBrokenPipe, err)
	}
	c.closeSocket(err)
}
