package portable

import (
	"math"
	"sync"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
)

const (
	// pieceSize is the most that a socket receives in one batch (C6).
	pieceSize = 64 << 10
	// batchBytes is how much input ends a batch, and leaves the other sockets to the next (C37).
	batchBytes = 1 << 20
)

// netSelector implements [selector.Selector].
//
// Select only collects the sockets that are worth a try. Next makes the calls.
type netSelector struct {
	wakeup      <-chan struct{}
	timer       *time.Timer
	attachments []*attachment // By slot.

	// An attachment is in these two once at most: see attachment.scheduled.
	batch []*attachment
	mu    sync.Mutex
	due   []*attachment // For the next batch. Guarded by mu.
	news  chan struct{} // Another goroutine has added to due.

	warm []*attachment // See warm.go.

	results  []selector.Completion // One piece of input, and at most one final result for each operation.
	lent     selector.Completion
	buffer   []byte
	received int // Bytes, in this batch.
	counters selector.Counters
}

// NewSelector returns a selector for the System's loop.
func (s *System) NewSelector() selector.Selector {
	timer := time.NewTimer(math.MaxInt64)
	timer.Stop()
	return &netSelector{wakeup: s.wakeup, timer: timer, news: make(chan struct{}, 1), buffer: make([]byte, pieceSize)}
}

func (s *netSelector) Attach(slot selector.Slot, fd int, _ selector.Kind) error {
	a := &attachment{socket: lookUp(fd), selector: s, slot: slot}
	a.receiving.Store(false) // The last selector may have been closed with one in flight.
	a.attachment.Store(a)
	s.attachments = selector.Reach(s.attachments, slot)
	s.attachments[slot] = a
	return nil
}

func (s *netSelector) Detach(slot selector.Slot) {
	a := s.attachments[slot]
	a.attachment.CompareAndSwap(a, nil)
	s.attachments[slot] = nil
}

func (s *netSelector) Receive(slot selector.Slot) {
	a := s.attachments[slot]
	a.waiting |= selector.Receive
	a.receiving.Store(true)
	a.schedule()
}

func (s *netSelector) Send(slot selector.Slot, bufs [][]byte) {
	a := s.attachments[slot]
	a.waiting |= selector.Send
	a.unsent = append(a.unsent, bufs...)
	a.trySend()
}

func (s *netSelector) Poll(slot selector.Slot, want selector.Events) {
	a := s.attachments[slot]
	a.waiting |= selector.Poll
	a.want = want
	a.schedule()
}

func (s *netSelector) Cancel(slot selector.Slot, op selector.Op) {
	if a := s.attachments[slot]; a.waiting&op != 0 {
		a.finish(op, 0, syscall.ECANCELED)
	}
}

func (s *netSelector) Select(timeout time.Duration) (events int, err error) {
	s.received = 0
	s.checkWarm()
	events = s.collect()
	if events > 0 || timeout == 0 {
		return events, nil
	}
	s.counters.Waits++
	if timeout > 0 {
		s.timer.Reset(timeout)
		defer s.timer.Stop()
	}
	if s.spin(timeout) {
		return s.collect(), nil
	}
	for events == 0 { // The news may be of sockets that an earlier batch has had.
		select {
		case <-s.news:
			events = s.collect()
		case <-s.wakeup:
			return s.collect(), nil
		case <-s.timer.C:
			return s.collect(), nil
		}
	}
	return events, nil
}

// collect adds the sockets that are due to the batch, and returns its size.
func (s *netSelector) collect() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = append(s.batch, s.due...)
	clear(s.due)
	s.due = s.due[:0]
	return len(s.batch) + len(s.results)
}

func (s *netSelector) Next() *selector.Completion {
	race.Poison(s.lent.Data)
	s.lent.Data = nil
	for len(s.results) == 0 {
		if len(s.batch) == 0 || s.received >= batchBytes {
			return nil
		}
		pop(&s.batch).try()
	}
	s.lent = pop(&s.results)
	return &s.lent
}

// pop removes the first element of a queue. One that becomes empty keeps its last place.
func pop[T any](queue *[]T) T {
	q := *queue
	first := q[0]
	clear(q[:1])
	if len(q) == 1 {
		*queue = q[:0]
	} else {
		*queue = q[1:]
	}
	return first
}

// OfferFile leaves all to the workers.
func (*netSelector) OfferFile(*selector.FileOp) bool { return false }

func (*netSelector) NextFile() *selector.FileOp { return nil }

// DirectFrom is low, as a send costs a system call either way.
func (*netSelector) DirectFrom() int { return 8 << 10 }

func (s *netSelector) Counters() selector.Counters { return s.counters }

func (*netSelector) Close() error { return nil }
