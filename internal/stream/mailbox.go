package stream

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/ringloop/ringloop/internal/executor"
)

// maxCalls bounds the calls that wait in a mailbox. The watermark bounds its bytes.
const maxCalls = 1 << 16

// Mailbox carries sends, calls and a close from any goroutine to a connection's
// loop, in order (C12). However much is in it, it costs the loop one post.
type Mailbox struct {
	c    *Conn
	open func() // Is m.deliver, made once.

	mu        sync.Mutex
	mail      *mail         // Nil unless a delivery is posted.
	onWay     int           // Bytes accepted, and not yet written to the connection.
	onLoop    int           // Bytes that the connection has queued. Only the loop writes this and full.
	full      bool          // The connection is unwritable.
	refused   bool          // A sender was turned away although it was not, so OnDrain is owed.
	room      chan struct{} // Closed when waiting senders should look again.
	sendError error         // Why Send is refused from now on.
	closed    bool
}

// mail is what has come since the last delivery.
type mail struct {
	bytes []byte
	calls []call
}

// call is a function, to run once the mail's bytes up to after have been written.
type call struct {
	after int
	fn    func()
}

var spareMail = sync.Pool{New: func() any { return new(mail) }}

// Mailbox returns the connection's mailbox.
func (c *Conn) Mailbox() *Mailbox {
	if c.extended().mailbox == nil {
		m := &Mailbox{c: c}
		m.open = m.deliver
		c.mailbox = m
		m.publish()
		if c.is(writeClosed) {
			m.seal()
		}
	}
	return c.mailbox
}

// Send takes a copy of p once the connection is writable.
func (m *Mailbox) Send(ctx context.Context, p []byte) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		room, err := m.offer(p, false)
		if room == nil {
			return err
		}
		if executor.OnIOLoop() {
			return m.TrySend(p)
		}
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
}

// TrySend takes a copy of p if the connection is writable.
func (m *Mailbox) TrySend(p []byte) error {
	_, err := m.offer(p, true)
	return err
}

// offer takes p, or says why not. If waiting could help, it also says for what,
// unless this is the caller's last try.
func (m *Mailbox) offer(p []byte, last bool) (room <-chan struct{}, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	settings, queued := m.c.settings, m.onWay+m.onLoop
	switch {
	case m.sendError != nil:
		return nil, m.sendError
	case len(p) > settings.MaxOutput:
		return nil, settings.outputFull()
	case len(p) == 0:
		return nil, nil
	case m.full || queued > settings.HighWater || len(p) > settings.MaxOutput-queued:
		if last {
			m.refused = m.refused || !m.full
			return nil, ErrUnwritable
		}
		if m.room == nil {
			m.room = make(chan struct{})
		}
		return m.room, ErrUnwritable
	case !m.post():
		return nil, net.ErrClosed
	}
	m.mail.bytes = append(m.mail.bytes, p...)
	m.onWay += len(p)
	return nil, nil
}

// Do has the loop call fn.
func (m *Mailbox) Do(fn func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.mail != nil && len(m.mail.calls) >= maxCalls && !m.closed {
		return fmt.Errorf("%w: %d calls wait for this connection", executor.ErrQueueFull, maxCalls)
	}
	return m.call(fn)
}

// Close has the loop close the connection, and refuses all that comes later.
func (m *Mailbox) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.call(func() { _ = m.c.Close() })
	m.closed, m.sendError = true, net.ErrClosed
	m.release()
	return err
}

func (m *Mailbox) call(fn func()) error {
	if m.closed || !m.post() {
		return net.ErrClosed
	}
	m.mail.calls = append(m.mail.calls, call{len(m.mail.bytes), fn})
	return nil
}

// post makes sure that a delivery is on its way.
func (m *Mailbox) post() bool {
	if m.mail == nil && m.c.shared.core.Post(m.open) {
		m.mail = spareMail.Get().(*mail)
	}
	return m.mail != nil
}

// release lets the waiting senders look again, and reports whether there were any.
func (m *Mailbox) release() bool {
	if m.room == nil {
		return false
	}
	close(m.room)
	m.room = nil
	return true
}

// The rest belongs to the loop.

func (m *Mailbox) deliver() {
	m.mu.Lock()
	mail := m.mail
	m.mail = nil
	m.mu.Unlock()
	m.work(mail, 0, 0)
}

// work goes through the mail from the given byte and call on.
func (m *Mailbox) work(mail *mail, written, called int) {
	calls := len(mail.calls) // By the time of the deferred call, the mail may be somebody else's.
	defer func() {
		if called < calls { // A call ran runtime.Goexit, and the rest are still owed.
			m.work(mail, written, called)
		}
	}()
	for called < calls {
		next := mail.calls[called]
		m.write(mail.bytes[written:next.after])
		written, called = next.after, called+1
		m.c.Guard(next.fn)
	}
	m.write(mail.bytes[written:])
	clear(mail.calls)
	mail.bytes, mail.calls = emptied(mail.bytes, 16<<10), emptied(mail.calls, 1<<10)
	spareMail.Put(mail)
}

// emptied keeps the room of s if that is small or was put to use. Otherwise steady
// small sends would keep every mail as large as it has ever been.
func emptied[T any](s []T, small int) []T {
	if cap(s) > max(small, 16*len(s)) {
		return nil
	}
	return s[:0]
}

// write goes ahead even after Close: these bytes were accepted before it.
func (m *Mailbox) write(p []byte) {
	if len(p) == 0 {
		return
	}
	if !m.c.entry.Closed() {
		_ = m.c.write(p) // A failure ends the connection, and OnClose tells of it.
	}
	m.update(len(p))
}

// publish shows senders how much the connection has queued. Until one of them has
// sent something, they need only know when it is unwritable, which spares the
// loop's own writes the lock.
func (m *Mailbox) publish() {
	if m.onLoop > 0 || m.full || m.c.is(unwritable) {
		m.update(0)
	}
}

func (m *Mailbox) update(arrived int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onWay -= arrived
	m.onLoop, m.full = m.c.queued(), m.c.is(unwritable)
	if m.refused {
		m.refused = false
		m.c.state |= refused
		m.c.entry.Touch()
	}
	if !m.full && m.onWay+m.onLoop <= m.c.settings.HighWater && m.release() {
		m.c.shared.core.Woke()
	}
}

// seal refuses what the connection can no longer do.
func (m *Mailbox) seal() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = m.closed || m.c.is(closing)
	m.sendError = m.c.refusal()
	if m.release() {
		m.c.shared.core.Woke()
	}
}

func (m *Mailbox) inTransit() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.onWay
}
