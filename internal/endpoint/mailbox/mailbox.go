// Package mailbox carries sends, calls and a close from any goroutine to a socket's
// loop, in order with that loop's tasks (C12, T2). Streams and datagrams share it.
//
// Each call is one post. Sends share a post, unless that would move them past a task
// or a call.
package mailbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

// maxCalls bounds the calls that wait in a mailbox. Owner.Admit bounds its sends.
const maxCalls = 1 << 16

// ErrUnwritable refuses a send that would have to wait. Package reactor exports it.
var ErrUnwritable = errors.New("ringloop: connection is not writable")

// Owner is the socket that a Mailbox delivers to.
type Owner interface {
	// Core returns the socket's loop. Any goroutine may call it.
	Core() *executor.Core
	// Held returns where to count the memory of mail in transit. Any goroutine may call it.
	Held() *atomic.Int64
	// Admit returns nil if a send of this cost may join the backlog, ErrUnwritable if it
	// has to wait, or else why it is refused. Any goroutine may call it.
	Admit(cost int, b Backlog) error

	// The rest is called on the loop.

	// Deliver queues mail, even after Close, since it was accepted earlier. It returns the
	// position in the output at which the mail ends, or false if the socket has failed.
	Deliver(mail *Mail) (end int64, ok bool)
	// Output describes what the socket has queued.
	Output() Output
	// OweDrain tells that a sender was refused, and may be waiting for OnDrain.
	OweDrain()
	// Call runs fn, which is the user's, as a callback of the socket.
	Call(fn func())
	// Close closes the socket.
	Close() error
}

// Backlog is the output that has yet to reach the kernel.
type Backlog struct {
	Cost int  // In bytes, with any overhead that the owner counts.
	Full bool // The socket is unwritable, and will call OnDrain unasked.
}

// Output is the owner's part of the backlog, and its progress.
type Output struct {
	Backlog
	ResumeAt int   // The whole backlog's cost at which waiting senders try again.
	Sent     int64 // The position in the output up to which the kernel has it.
}

// Mailbox is the way into one socket. Any goroutine may use it, except where a method
// says "Loop only".
type Mailbox struct {
	owner Owner
	mu    sync.Mutex
	state atomic.Pointer[state] // Nil while idle. It changes only under mu.
}

// state is all that a mailbox in use knows. An idle mailbox gives it back, so that a
// connection pays only 32 bytes for having a Handle.
type state struct {
	calls     int           // Posted, and not yet started.
	latest    *Mail         // Posted, and not yet delivered.
	inTransit int           // The cost of all such mail.
	queued    Backlog       // The owner's, as of the last Update.
	drainOwed bool          // A sender was refused while queued.Full was false.
	room      chan struct{} // Closed when waiting senders should try again.
	refusal   error         // Why sends are refused from now on.
	closed    bool          // Calls are refused too.
	receipts  receipts
}

var spareStates = sync.Pool{New: func() any { return new(state) }}

// Init gives a zero Mailbox its owner.
func (m *Mailbox) Init(owner Owner) { m.owner = owner }

func (m *Mailbox) lock() *state {
	m.mu.Lock()
	s := m.state.Load()
	if s == nil {
		s = spareStates.Get().(*state)
		m.state.Store(s)
	}
	return s
}

func (m *Mailbox) unlock() {
	if s := m.state.Load(); s.idle() {
		m.state.Store(nil)
		*s = state{}
		spareStates.Put(s)
	}
	m.mu.Unlock()
}

// idle reports whether a zero state would behave as s does.
func (s *state) idle() bool {
	return s.inTransit == 0 && s.calls == 0 && s.queued == Backlog{} && !s.drainOwed &&
		s.room == nil && s.refusal == nil && s.receipts.idle()
}

// Message is what one send offers.
type Message struct {
	Data []byte
	Cost int                   // Zero for a message that needs no delivery.
	To   *selector.Destination // Nil on a stream.
}

// Send takes a copy of msg once there is room. On an I/O loop it is TrySend.
func (m *Mailbox) Send(ctx context.Context, msg Message) error {
	for ctx.Err() == nil {
		room, err := m.offer(msg, true)
		if room == nil {
			return err
		}
		if executor.OnIOLoop() {
			return m.TrySend(msg)
		}
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// TrySend takes a copy of msg if there is room.
func (m *Mailbox) TrySend(msg Message) error {
	_, err := m.offer(msg, false)
	return err
}

// offer takes msg, or says why not. A caller that will retry also gets what to wait for,
// if waiting can help.
func (m *Mailbox) offer(msg Message, willRetry bool) (room <-chan struct{}, err error) {
	s := m.lock()
	defer m.unlock()
	if s.refusal != nil || msg.Cost == 0 {
		return nil, s.refusal
	}
	switch err := m.owner.Admit(msg.Cost, Backlog{s.inTransit + s.queued.Cost, s.queued.Full}); {
	case err == nil:
		return nil, m.post(s, msg)
	case err != ErrUnwritable:
		return nil, err
	case !willRetry:
		s.drainOwed = s.drainOwed || !s.queued.Full
		return nil, err
	}
	if s.room == nil {
		s.room = make(chan struct{})
	}
	return s.room, ErrUnwritable
}

// Do has the loop call fn.
func (m *Mailbox) Do(fn func()) error {
	s := m.lock()
	defer m.unlock()
	if s.calls >= maxCalls && !s.closed {
		return fmt.Errorf("%w: %d calls wait for this connection", executor.ErrQueueFull, maxCalls)
	}
	return m.call(s, fn)
}

// Close has the loop close the socket, and refuses all that comes later.
func (m *Mailbox) Close() error {
	s := m.lock()
	defer m.unlock()
	err := m.call(s, func() { _ = m.owner.Close() })
	s.refuseAll()
	return err
}

func (m *Mailbox) call(s *state, fn func()) error {
	run := func() {
		m.lock().calls--
		m.unlock()
		m.owner.Call(fn)
	}
	if s.closed || !m.owner.Core().Post(run) {
		return net.ErrClosed
	}
	s.calls++
	return nil
}

// RefuseSends makes later sends, and those that are waiting, fail with err.
func (m *Mailbox) RefuseSends(err error) {
	s := m.lock()
	defer m.unlock()
	s.refusal = err
	wake(&s.room)
}

// RefuseAll makes later sends and calls fail with [net.ErrClosed].
func (m *Mailbox) RefuseAll() {
	m.lock().refuseAll()
	m.unlock()
}

func (s *state) refuseAll() {
	s.closed, s.refusal = true, net.ErrClosed
	wake(&s.room)
}

// Idle reports, without taking the lock, that nothing is in transit and that the last
// Update found no backlog.
func (m *Mailbox) Idle() bool { return m.state.Load() == nil }

// InTransit returns the cost of what is accepted and not yet delivered.
func (m *Mailbox) InTransit() int {
	if m.Idle() {
		return 0
	}
	s := m.lock()
	defer m.unlock()
	return s.inTransit
}

// Update shows senders the owner's Output. Loop only.
func (m *Mailbox) Update() {
	m.update(m.lock())
	m.unlock()
}

func (m *Mailbox) update(s *state) {
	out := m.owner.Output()
	s.queued = out.Backlog
	s.receipts.advance(out.Sent)
	if s.drainOwed {
		s.drainOwed = false
		m.owner.OweDrain()
	}
	if !out.Full && s.inTransit+out.Cost <= out.ResumeAt {
		wake(&s.room)
	}
}

// wake releases the goroutines that wait on a channel. The next to wait makes a new one.
func wake(waiting *chan struct{}) {
	if *waiting != nil {
		close(*waiting)
		*waiting = nil
	}
}
