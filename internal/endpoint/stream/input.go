package stream

import (
	"fmt"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// holdLimit is how much a paused connection takes in before it leaves the rest
// to TCP (C11). Cancelling the receive at every pause would cost more.
const holdLimit = 64 << 10

func (c *Conn) received(data []byte) {
	c.site.bytesRead += uint64(len(data))
	c.watchdog.noteInput()
	c.stage().receive(data)
}

// deliver offers data to the handler where it lies, if it can, and holds the rest.
func (c *Conn) deliver(data []byte) {
	c.unoffered = true
	if c.in.Len() == 0 {
		data = data[c.offer(data):]
		if len(data) == 0 {
			c.unoffered = false
			return
		}
	}
	if !c.discardsInput() || c.handshaking() || c.detaching() {
		c.in.Append(&c.site.pool, data)
		c.enforceMaxInput()
		_ = c.enforceBudget(0) // OnClose tells.
	}
}

func (c *Conn) deliverHeld() {
	if c.unoffered {
		c.in.Discard(&c.site.pool, c.offer(c.in.Bytes()))
		c.enforceMaxInput()
	}
}

// offer calls the handler for as long as it makes progress (C2), and returns how
// much it used. The rest stays unoffered unless the handler has turned it down.
func (c *Conn) offer(in []byte) (used int) {
	for c.deliversInput() {
		c.unoffered = false
		rest := in[used:]
		if len(rest) == 0 || len(rest) < c.need {
			break
		}
		c.need = 0
		c.offering = inOnData
		n := c.events.Data(rest)
		replaced := c.offering == handlerReplaced
		c.offering = notOffering
		if n < 0 || n > len(rest) {
			c.ReportAndAbort(fmt.Errorf("ringloop: OnData returned %d for %d bytes of input", n, len(rest)))
			break
		}
		if n == 0 && c.deliversInput() {
			// A pause and a resume within the call must not count, or the loop would spin.
			c.unoffered = replaced
			break
		}
		used += n
		c.unoffered = true
	}
	return used
}

// enforceMaxInput counts only what the handler has turned down: holdLimit bounds the rest.
func (c *Conn) enforceMaxInput() {
	if limit := c.site.MaxInput; !c.unoffered && c.in.Len() > limit {
		c.Abort(fmt.Errorf("%w: more than MaxInput, %d bytes", ErrInputFull, limit))
	}
}

func (c *Conn) receiveEnded(errno syscall.Errno) {
	switch {
	case errno == syscall.ECANCELED:
		c.needFlush()
	case errno != 0:
		c.socketFailed(os.NewSyscallError("read", errno))
		c.endInput()
	case c.entry.InFlight(selector.Send): // Its result will tell a FIN from a reset.
		c.advanceInput(inputEndPending)
		c.entry.Cancel(selector.Send)
	default:
		c.endInput()
	}
}

func (c *Conn) endInput() {
	c.advanceInput(inputEnded)
	c.needFlush()
}

func (c *Conn) deliverEOF() {
	if c.input != inputEnded || c.inputCut || c.unoffered || !c.deliversInput() {
		return
	}
	switch err := c.stage().truncation(); {
	case err == nil:
		c.advanceInput(inputEOFDelivered)
		c.events.EOF(c.in.Bytes())
		if !c.detaching() {
			c.in.Release(&c.site.pool)
		}
	case c.output == outputFailed || c.Queued() > 0:
		c.Abort(err) // Output is dropped, and many peers would take a bare FIN for an orderly end.
	default:
		c.closeSocket(err)
	}
}

func (c *Conn) wantsInput() bool {
	switch {
	case c.input != inputOpen:
		return false
	case c.detaching(): // The peer may take no more output until its own is taken.
		return c.Queued() > 0 && c.in.Len() < c.site.MaxInput
	case c.output == outputFailed && c.failurePoll == hungUp: // The socket's buffer bounds what is left.
		return true
	case c.handshaking():
		return c.stage().handshakeBacklog() < holdLimit
	case c.discardsInput(): // Unread input would turn the close into a reset.
		return true
	case c.pausedBy(pausedByOutput) && !c.timesInput(): // One more bulk receive would double a stalled peer's cost.
		return false
	}
	return c.deliversInput() && !c.unoffered || c.in.Len() < holdLimit
}

// timesInput reports whether a timeout depends on hearing from the peer, which may send
// heartbeats while it is slow to read (C17).
func (c *Conn) timesInput() bool {
	w := c.watchdog
	return w != nil && (w.timeouts.ReadIdle > 0 || w.timeouts.Idle > 0)
}

// inputWaits reports whether the socket has input that a busy loop has yet to receive.
func (c *Conn) inputWaits() bool {
	return !c.closed() && c.wantsInput() && c.site.system.Readable(c.entry.FD())
}

// Unused returns the input that a released connection was left with.
func (c *Conn) Unused() []byte {
	if c.phase != phaseReleased || c.handshaking() {
		return nil
	}
	return c.in.Bytes()
}

// InputWithdrawn reports whether the user has ended the offer that is under way (C2).
// The pauses of C9 and C23 are left out: a handler that has moved the input to a buffer
// of its own would get no call when they end.
func (c *Conn) InputWithdrawn() bool {
	return c.offering == handlerReplaced ||
		c.offering == inOnData && (c.pausedBy(pausedByUser|pausedByHolds|pausedByHandshake) || c.discardsInput())
}

// Need holds input back until n bytes are there.
func (c *Conn) Need(n int) {
	if n < c.need {
		c.offerAgain()
	}
	c.need = n
}

// HandlerReplaced forgets what the old handler needed and turned down.
func (c *Conn) HandlerReplaced() {
	c.need = 0
	if c.offering == inOnData {
		c.offering = handlerReplaced
	}
	c.offerAgain()
}

// offerAgain has the next flush offer the held input.
func (c *Conn) offerAgain() {
	if !c.closingOrLater() {
		c.unoffered = true
		c.needCallbacks()
	}
}
