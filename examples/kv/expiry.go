package main

import (
	"container/heap"
	"math"
	"time"

	"github.com/ringloop/ringloop/tasks"
)

// instant counts milliseconds. A time.Duration cannot hold all that EXPIRE accepts.
type instant int64

const (
	millisecond instant = 1
	second      instant = 1000
	never       instant = math.MaxInt64
)

// newClock returns a monotonic clock that starts at the Unix time.
func newClock() func() instant {
	start := time.Now()
	return func() instant { return instant(start.UnixMilli() + time.Since(start).Milliseconds()) }
}

// wallClock is for deadlines that outlive the process. A monotonic clock falls behind it
// when the machine sleeps or its time is corrected, and a restart would then expire keys early.
func wallClock() instant { return instant(time.Now().UnixMilli()) }

const (
	sweepBatch  = 256           // Keys freed before the loop turns to its clients again.
	longestWait = 3600 * second // Keeps a delay within a time.Duration.
)

// alarm is the one loop timer that serves all keys.
type alarm struct {
	at    instant
	sweep *tasks.Future[struct{}] // Nil unless one is scheduled.
}

// setDeadline needs the lock.
func (s *store) setDeadline(e *entry, deadline instant) {
	if e.deadline != never {
		heap.Remove(&s.expiring, e.index)
	}
	e.deadline = deadline
	if deadline != never {
		heap.Push(&s.expiring, e)
		s.sweepBy(deadline)
	}
}

// sweepBy makes sure of a sweep at deadline or before. It needs the lock.
func (s *store) sweepBy(deadline instant) {
	if s.alarm.sweep != nil && !s.alarm.sweep.IsDone() {
		// A sweep that is too late to cancel is about to see this deadline.
		if s.alarm.at <= deadline || !s.alarm.sweep.Cancel() {
			return
		}
	}
	now := s.now()
	at := min(max(deadline, now), now+longestWait)
	// Schedule, unlike AfterFunc, may be called from the other loops.
	s.alarm = alarm{at, s.sweeper.Schedule(time.Duration(at-now)*time.Millisecond, s.sweep)}
}

// sweep frees expired keys that nobody asks for.
func (s *store) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm = alarm{}
	for freed, now := 0, s.now(); len(s.expiring) > 0; freed++ {
		first := s.expiring[0]
		if first.deadline > now || freed == sweepBatch {
			s.sweepBy(first.deadline)
			return
		}
		s.remove(first)
	}
}

// expiryHeap is a heap.Interface with the earliest deadline first.
type expiryHeap []*entry

func (h expiryHeap) Len() int           { return len(h) }
func (h expiryHeap) Less(i, j int) bool { return h[i].deadline < h[j].deadline }

func (h expiryHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *expiryHeap) Push(x any) {
	e := x.(*entry)
	e.index, *h = len(*h), append(*h, e)
}

func (h *expiryHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
