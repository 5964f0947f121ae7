package datagram

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/stream"
)

// maxCalls bounds the calls that wait in a mailbox. MaxOutput bounds its datagrams.
const maxCalls = 1 << 16

// Mailbox carries datagrams, calls and a close from any goroutine to a socket's
// loop, in order. However much is in it, it costs the loop one post.
type Mailbox struct {
	c    *Conn
	open func() // Is m.deliver, made once.

	mu        sync.Mutex
	datagrams *queue
	calls     []call
	onWay     int           // The cost of what is accepted, and not yet in the socket's queue.
	onLoop    int           // The cost of that queue.
	room      chan struct{} // Closed when waiting senders should look again.
	closed    bool
}

// call is a function, to run once that many of the datagrams have been queued.
type call struct {
	after int
	fn    func()
}

// Send takes a copy of p once there is room for it.
func (m *Mailbox) Send(ctx context.Context, p []byte, to Route) error {
	for ctx.Err() == nil {
		room, err := m.offer(p, to)
		if room == nil || executor.OnIOLoop() {
			return err
		}
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// TrySend takes a copy of p if there is room for it.
func (m *Mailbox) TrySend(p []byte, to Route) error {
	_, err := m.offer(p, to)
	return err
}

// offer takes p, or says why not. If waiting could help, it also says for what.
func (m *Mailbox) offer(p []byte, to Route) (room <-chan struct{}, err error) {
	d, err := m.c.address(len(p), to)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed && !m.c.fits(len(p), m.onWay+m.onLoop) {
		if m.room == nil {
			m.room = make(chan struct{})
		}
		return m.room, stream.ErrUnwritable
	}
	if !m.post() {
		return nil, net.ErrClosed
	}
	m.datagrams = m.datagrams.push(p, d)
	m.onWay += len(p) + overhead
	return nil, nil
}

// Do has the loop call fn.
func (m *Mailbox) Do(fn func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.calls) >= maxCalls && !m.closed {
		return fmt.Errorf("%w: %d calls wait for this socket", executor.ErrQueueFull, maxCalls)
	}
	return m.call(fn)
}

// Close has the loop close the socket, and refuses all that comes later.
func (m *Mailbox) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.call(func() { _ = m.c.Close() })
	m.closed = true
	m.release()
	return err
}

func (m *Mailbox) call(fn func()) error {
	if !m.post() {
		return net.ErrClosed
	}
	m.calls = append(m.calls, call{m.datagrams.len(), fn})
	return nil
}

// post makes sure that a delivery is on its way, unless the mailbox is closed.
func (m *Mailbox) post() bool {
	return !m.closed && (m.datagrams != nil || m.calls != nil || m.c.shared.core.Post(m.open))
}

// release lets the waiting senders look again, and reports whether there were any.
func (m *Mailbox) release() bool {
	room := m.room
	if m.room = nil; room != nil {
		close(room)
	}
	return room != nil
}

func (m *Mailbox) seal() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.release()
}

// The rest belongs to the loop.

func (m *Mailbox) deliver() {
	m.mu.Lock()
	datagrams, calls := m.datagrams, m.calls
	m.datagrams, m.calls = nil, nil
	m.mu.Unlock()
	m.work(datagrams, calls, 0)
}

// work goes through mail of which moved datagrams are queued already.
func (m *Mailbox) work(datagrams *queue, calls []call, moved int) {
	defer func() {
		if len(calls) > 0 { // A call ran runtime.Goexit, and the rest are still owed.
			m.work(datagrams, calls, moved)
		}
	}()
	for len(calls) > 0 {
		next := calls[0]
		datagrams = m.move(datagrams, next.after-moved)
		calls, moved = calls[1:], next.after
		_ = m.c.Guard(next.fn)
	}
	m.move(datagrams, datagrams.len())
}

// move queues n datagrams, even after Close, before which they were accepted.
func (m *Mailbox) move(from *queue, n int) (rest *queue) {
	cost := from.cost()
	for range n {
		if !m.c.Closed() {
			m.c.enqueue(from.at(0))
		}
		from = from.pop()
	}
	m.publish(cost - from.cost())
	return from
}

// publish shows senders how much is queued, and reports whether more is on its way.
func (m *Mailbox) publish(arrived int) (inTransit bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onWay -= arrived
	m.onLoop = m.c.out.cost()
	if m.onWay+m.onLoop <= m.c.MaxOutput/2 && m.release() {
		m.c.shared.core.Woke()
	}
	return m.onWay > 0
}
