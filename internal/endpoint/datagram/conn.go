// Package datagram is the life of a UDP socket (C24).
//
// It asks the selector only for readiness, and then moves whole batches through
// the System, so it is the same on every back end. As in package stream,
// methods that users reach only change state, and callbacks never nest.
//
// Everything belongs to the socket's loop, except a Mailbox.
package datagram

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/mailbox"
	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/timer"
)

const (
	// MaxSize is the largest datagram of IPv6. That of IPv4 is 20 bytes less.
	MaxSize = 65527

	// A socket receives or sends this much in a row, and then other descriptors are served (C6).
	batchesInARow   = 4
	datagramsInARow = batchesInARow * selector.MaxBatch

	// After the kernel refuses a run, this many datagrams leave singly. Then runs are tried
	// again, since the cause may have been one peer's route.
	singlesAfterRefusal = 1024

	closeTimeout = 10 * time.Second
)

// Route is the two ends of a datagram. Package reactor documents it.
type Route = selector.Route

// Events is told what happens on a socket.
type Events interface {
	// Failed comes in place of all the rest, if the socket cannot be put on its loop.
	Failed(err error)

	Opened()
	Packet(data []byte, from Route, truncated bool)
	Error(err *net.OpError)
	Drained()
	ShuttingDown()
	Ended(err error)
}

// Settings are the checked and completed settings of a socket.
type Settings struct{ MaxPacket, MaxOutput int }

// Shared is what the sockets of one loop have in common.
type Shared struct {
	Counters
	table  *registry.Table
	core   *executor.Core
	system selector.System
	mail   *atomic.Int64
	batch  [selector.MaxBatch]selector.Outgoing // Scratch for one send.
}

// Counters tell what a loop's sockets hold and have done.
type Counters struct {
	QueuedOutput                   int
	Buffered                       int // The footprint of the queues.
	BytesRead, BytesWritten, Calls uint64
}

// NewShared returns the state for a loop with no sockets yet. The memory of their mail in
// transit is added to mail.
func NewShared(table *registry.Table, core *executor.Core, mail *atomic.Int64) *Shared {
	return &Shared{table: table, core: core, system: table.System, mail: mail}
}

type entry = registry.Entry

// Conn is one socket.
type Conn struct {
	entry
	Settings
	Local   netip.AddrPort
	Peer    netip.AddrPort // Valid if the socket is connected.
	Mailbox mailbox.Mailbox

	fd     int
	shared *Shared
	events Events
	timers executor.TimerScope
	err    error // Why the socket is ending.

	// held is input that was read and found the turn's share used up. Nothing more is read
	// until it is empty, so it has less than one batch.
	held      *queue
	turn      uint64 // The one in which offered was counted.
	offered   int    // Datagrams given to the handler.
	runLength int    // Of the longest message in the last batch received.

	out       *queue // Nil when empty.
	sendsRuns bool
	singles   int // How many datagrams must leave before the next run.
	polling   selector.Events

	blocked     bool // The kernel's send buffer is full.
	retried     bool // The first queued datagram has failed once.
	checkErrors bool // The kernel's error queue may have entries.
	drainOwed   bool // A write found no room, and OnDrain has yet to follow.
	closing     bool
	closeTimer  *timer.Timer
}

// New returns a Conn that owns socket. Start or Discard must follow.
func New(shared *Shared, socket selector.UDPSocket, settings Settings, events Events) *Conn {
	c := &Conn{
		Settings: settings, Local: socket.Local, Peer: socket.Peer,
		fd: socket.FD, sendsRuns: socket.SendsRuns, shared: shared, events: events, runLength: 1,
	}
	c.Mailbox.Init((*mailboxOwner)(c))
	return c
}

// Start puts the socket on the loop. It must not be called from a callback.
func (c *Conn) Start() {
	if c.shared.table.Stopping() {
		c.Discard(executor.ErrShutdown)
		return
	}
	if err := c.shared.table.Add((*endpoint)(c), c.fd, selector.Polled); err != nil {
		c.Discard(err)
		return
	}
	if err := c.Guard(c.events.Opened); err != nil {
		c.abort(err)
	}
}

// Discard closes a socket that never started. It needs no loop.
func (c *Conn) Discard(cause error) {
	c.closing = true
	c.entry.Close()
	c.Mailbox.RefuseAll()
	c.events.Failed(errors.Join(cause, c.shared.system.Close(c.fd)))
}

// Guard calls fn, which is the user's. A panic is reported and returned, and ends
// nothing: one socket serves many peers.
func (c *Conn) Guard(fn func()) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = executor.NewPanicError(v)
			c.shared.core.Report(err)
		}
	}()
	fn()
	return nil
}

// AfterFunc makes a timer that ends with the socket.
func (c *Conn) AfterFunc(d time.Duration, fn func()) *timer.Timer {
	return c.shared.core.AfterFuncIn(&c.timers, d, fn)
}

// Close stops reading, sends what is queued, and closes the socket.
func (c *Conn) Close() error {
	if c.closing {
		return net.ErrClosed
	}
	c.closing = true
	c.Mailbox.RefuseAll()
	c.Touch()
	return nil
}

func (c *Conn) abort(cause error) {
	if !c.Closed() {
		_ = c.Close()
		c.err = cause
		c.entry.Close()
	}
}

func (c *Conn) flush() {
	c.offerHeld()
	c.transmit()
	if c.checkErrors {
		c.collectErrors()
	}
	if c.drainOwed && !c.closing && c.out.cost() <= c.MaxOutput/2 {
		c.drainOwed = false
		_ = c.Guard(c.events.Drained)
	}
	if c.out != nil || !c.Mailbox.Idle() {
		c.Mailbox.Update()
	}

	var want selector.Events
	switch {
	case !c.closing && c.held != nil:
		c.Touch() // No poll would tell of it.
	case !c.closing:
		want = selector.Readable
	case c.out == nil && c.Mailbox.InTransit() == 0:
		c.entry.Close()
	case c.closeTimer == nil:
		c.closeTimer = c.AfterFunc(closeTimeout, func() {
			c.abort(fmt.Errorf("ringloop: datagrams still unsent %v after Close: %w", closeTimeout, os.ErrDeadlineExceeded))
		})
	}
	if c.blocked {
		want |= selector.Writable
	} else if c.out != nil {
		c.Touch() // transmit stopped at datagramsInARow.
	}
	c.poll(want)
}

// poll keeps a poll for want in flight. One for something else has to end first.
func (c *Conn) poll(want selector.Events) {
	switch {
	case c.InFlight(selector.Poll):
		if want != c.polling {
			c.Cancel(selector.Poll)
		}
	case want != 0:
		c.polling = want
		c.Poll(want)
	}
}

// endpoint adapts a Conn to [registry.Endpoint].
type endpoint Conn

func (e *endpoint) Complete(result *selector.Completion) {
	c := (*Conn)(e)
	c.Touch()
	if errno := result.Errno; errno != 0 {
		if errno != syscall.ECANCELED {
			c.abort(os.NewSyscallError("poll", errno))
		}
		return
	}
	ready := selector.Events(result.N)
	if ready&selector.Writable != 0 {
		c.blocked = false
	}
	if ready&selector.Readable != 0 {
		c.receive()
	}
}

func (e *endpoint) Flush() { (*Conn)(e).flush() }

func (e *endpoint) Shutdown() {
	if c := (*Conn)(e); !c.closing {
		if err := c.Guard(c.events.ShuttingDown); err != nil {
			c.abort(err)
		}
	}
}

func (e *endpoint) Abort(cause error) { (*Conn)(e).abort(cause) }

func (e *endpoint) Released(bool) {
	c := (*Conn)(e)
	c.timers.Close()
	if c.out != nil {
		c.dequeue(c.out.len())
	}
	if c.held != nil {
		c.unhold(c.held.len())
	}
	_ = c.Guard(func() { c.events.Ended(c.err) })
}
