// Package stream is the life of a connection: what it reads, writes and waits for, and how
// it ends. It is written once, for every selector. Start reading at state.go.
//
// Methods that users reach only change state and ask for a flush. Callbacks come from
// Complete and Flush alone, which is why they never nest (C1). Rule numbers refer to
// docs/connections.md.
//
// Everything belongs to the connection's loop, except a Mailbox and [Conn.WriteBorrowed].
package stream

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/ringloop/ringloop/internal/endpoint/buffer"
	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/endpoint/tlsio"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// Events is told what happens on a connection.
type Events interface {
	// Addresses returns what the hooks of a tls.Config may ask, from any goroutine.
	Addresses() tlsio.Addresses

	// Preface shows raw input to one of the Settings' prefaces.
	Preface(step int, in []byte) (used int, done bool)
	// Ready comes when the connection is fit for use, and may turn it down.
	Ready() bool
	// Failed comes in place of all the rest, if Ready never said yes.
	Failed(err error)

	Opened()
	Data(in []byte) (used int)
	EOF(rest []byte)
	Drained()
	// Idle may keep a connection whose idle timeout has passed, for so many times in a row.
	Idle(times int) (keep bool)
	ShuttingDown()
	Ended(err error)
}

type entry = registry.Entry

// Conn is one connection. It holds what a message needs, and points to the rest.
type Conn struct {
	entry
	state
	exposed   bool  // Others have had the socket, and may have duplicated it.
	directKiB int16 // Written straight to the socket since the last flush.

	site   *Site
	events Events

	in   buffer.Run // Input that the handler has not used.
	need int
	out  buffer.Queue

	written, sent int64 // Positions in the output stream, file bytes included.

	// Each is nil until it is first used. Most servers use the first two, so those are small.
	watchdog *watchdog
	mailbox  *Mailbox
	extras   *extras
}

// extras is the state that few connections need. What each message looks at comes first.
type extras struct {
	stage    stage // Nil for a connection in clear.
	flow     *Flow // Of its input, in a relay.
	files    []*region
	waiters  []waiter
	err      error // Why the connection is ending.
	jobs     jobs
	handover *handover
	timers   executor.TimerScope
	ctx      context.Context
	cancel   context.CancelCauseFunc
	buffered int // What the handler holds, as it told SetBuffered.

	holds         int32 // Calls of HoldRead that are not yet released.
	resetsOnClose bool  // The user has set SO_LINGER to zero.
	hasTimers     bool  // Even one that is stopped refers to timers.
	reported      bool  // err has gone to the loop's OnError.
}

func (c *Conn) ensureExtras() *extras {
	if c.extras == nil {
		c.extras = new(extras)
	}
	return c.extras
}

// Start puts a connected socket on the loop, and owns fd from now on. Events may
// be called before it returns, so it must not be called from a callback.
func (c *Conn) Start(site *Site, fd int, kind selector.Kind, events Events) {
	if !c.register(site, fd, kind, events) {
		return
	}
	c.begin()
	// A plain connection does not wait for its flush, so its receive can join a batch that is being read.
	if c.extras == nil && c.wantsInput() {
		c.entry.Receive()
	}
}

// register reports whether the loop took the socket. If not, the connection has ended.
func (c *Conn) register(site *Site, fd int, kind selector.Kind, events Events) bool {
	c.site, c.events, c.pauseWhenUnwritable = site, events, site.PauseWhenUnwritable
	if err := site.table.Add((*endpoint)(c), fd, kind); err != nil {
		_ = site.system.ResetOnClose(fd) // The peer would take FIN for an empty answer.
		_ = site.system.Close(fd)
		c.advancePhase(phaseClosed)
		c.advancePhase(phaseReleased)
		events.Failed(err)
		return false
	}
	site.connections++
	if site.MayLinger {
		c.exposed = true
		c.stopLingering()
	}
	return true
}

func (c *Conn) begin() {
	defer c.recoverCallback()
	if c.site.Prefaces > 0 {
		c.beginPreface()
	} else {
		c.secureOrOpen(c.site.TLS, nil)
	}
	c.entry.NotifyShutdown()
}

// secureOrOpen is the step that follows the prefaces.
func (c *Conn) secureOrOpen(cfg *tls.Config, then func()) {
	if cfg != nil {
		c.beginTLS(cfg, then)
	} else {
		c.open()
	}
}

// SetEvents replaces the Events, from the next one on.
func (c *Conn) SetEvents(events Events) { c.events = events }

func (c *Conn) open() {
	if !c.events.Ready() {
		c.Abort(net.ErrClosed)
		return
	}
	c.advancePhase(phaseOpen)
	if c.watchdog == nil { // Otherwise a preface has set some.
		c.SetTimeouts(c.site.Timeouts)
	}
	c.events.Opened()
}

// needFlush asks for the socket to be brought in line with the state before the loop
// next waits. A flush that is running callbacks has that step still ahead.
func (c *Conn) needFlush() {
	if !c.flushing {
		c.entry.Touch()
	}
}

// needCallbacks asks for a whole flush, callbacks included. One that is under way
// may be past the callback in question, so it does not count.
func (c *Conn) needCallbacks() { c.entry.Touch() }

// flush runs the callbacks that are due, then brings the socket in line with the state.
func (c *Conn) flush() {
	c.flushing = true
	c.runCallbacks()
	c.flushing = false
	c.directKiB = 0

	c.transmit()
	if c.refusesWrites() {
		c.continueEnding()
	} else if c.awaitsDrain() {
		c.ensureWatchdog()
	}
	switch {
	case c.extras != nil && c.splices():
		c.awaitSplice()
	case c.wantsInput():
		c.entry.Receive()
	default:
		c.entry.Cancel(selector.Receive)
		c.pollForFailure()
	}
	if c.pollsPeer() && c.sendsFile() { // The file needs the one poll to wait for room.
		c.entry.Cancel(selector.Poll)
	}
	c.watchdog.markDirty()

	if c.site.CheckInvariants {
		c.checkInvariants()
	}
}

func (c *Conn) runCallbacks() {
	if c.handshaking() {
		c.stage().continueHandshake()
	}
	if c.extras != nil {
		c.answerWaiters()
		if f := c.extras.flow; f != nil {
			f.back.followOutput()
		}
	}
	if c.drainDue() || c.unoffered || c.input >= inputEnded || c.discardsInput() {
		c.deliverDrain()
		c.deliverHeld()
		c.deliverEOF()
		c.closeIfFinished()
	}
}
