package mailbox

import (
	"context"
	"sync"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/tasks"
)

// receipts tell senders how far their bytes have come.
type receipts struct {
	accepted, delivered, sent int64 // Totals since the mailbox was last idle.
	end                       int64 // The position in the output of the last byte delivered.

	lost    error    // Why no more will be sent.
	waiters int      // Calls of WaitSent, whose targets are in terms of these totals.
	asleep  *sleeper // Those of them that want to hear when sent or lost changes.
}

// sleeper is a call of WaitSent. netconn makes one for each Write, so they are reused.
type sleeper struct {
	woken chan struct{} // It has room for the one signal.
	next  *sleeper
}

var spareSleepers = sync.Pool{New: func() any { return &sleeper{woken: make(chan struct{}, 1)} }}

func (r *receipts) wakeAll() {
	for r.asleep != nil {
		s := r.asleep
		r.asleep, s.next = s.next, nil
		s.woken <- struct{}{}
	}
}

// withdraw is for a sleeper that has not taken a signal, though it may have been sent one.
func (r *receipts) withdraw(s *sleeper) {
	for link := &r.asleep; *link != nil; link = &(*link).next {
		if *link == s {
			*link, s.next = s.next, nil
			return
		}
	}
	<-s.woken
}

func (r *receipts) idle() bool { return r.sent == r.accepted && r.waiters == 0 && r.lost == nil }

// advance takes the position that the output has reached. The loop's own writes among
// the senders' can make the count late, but never early.
func (r *receipts) advance(position int64) {
	if sent := r.delivered - max(r.end-position, 0); sent > r.sent {
		r.sent = sent
		r.wakeAll()
	}
}

// WaitSent waits until the kernel has all that the mailbox has accepted so far.
func (m *Mailbox) WaitSent(ctx context.Context) error {
	r := &m.lock().receipts
	r.waiters++
	defer func() {
		r.waiters--
		m.unlock()
	}()
	for target := r.accepted; r.sent < target; {
		switch {
		case r.lost != nil:
			return r.lost
		case ctx.Err() != nil:
			return ctx.Err()
		}
		s := spareSleepers.Get().(*sleeper)
		s.next, r.asleep = r.asleep, s
		woken, err := m.waitUnlocked(ctx, s)
		if !woken {
			r.withdraw(s)
		}
		spareSleepers.Put(s)
		if err != nil {
			return err
		}
	}
	return nil
}

// waitUnlocked fails at once on an I/O loop, which must not wait.
func (m *Mailbox) waitUnlocked(ctx context.Context, s *sleeper) (woken bool, err error) {
	m.mu.Unlock()
	defer m.mu.Lock()
	if executor.OnIOLoop() {
		return false, tasks.ErrDeadlock
	}
	select {
	case <-s.woken:
		return true, nil
	case <-ctx.Done():
		return false, nil
	}
}

// OutputLost makes WaitSent fail with cause for all that is still unsent.
func (m *Mailbox) OutputLost(cause error) {
	r := &m.lock().receipts
	defer m.unlock()
	r.lost = cause
	r.wakeAll()
}
