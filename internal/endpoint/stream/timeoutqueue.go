package stream

import (
	"container/heap"
	"slices"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/timer"
)

// checksPerTurn bounds the watchdogs that one turn checks, so that I/O goes on when many
// come due together. The rest follow in the next turns.
const checksPerTurn = 256

// timeoutQueue orders a loop's watchdogs, and keeps one timer set for the first. A timer for
// each would cost a connection more than its watchdog does.
type timeoutQueue struct {
	heap   watchdogHeap // Each at most once.
	dirty  []*watchdog  // Each at most once.
	timer  *timer.Timer
	setFor time.Duration // The timer's deadline on the attentive clock, or never.
	cutoff time.Duration // Watchdogs due by then are being checked. Otherwise it is never.
}

// UpdateTimeouts brings the timeouts up to date, with a reading of the clock that
// follows the turn's callbacks. The loop calls it before it waits.
func (s *Shared) UpdateTimeouts(now time.Duration) {
	q := &s.timeouts
	if len(q.dirty) == 0 && q.first() == q.setFor {
		return
	}
	now = s.core.Attentive(now)
	for i, w := range q.dirty {
		q.dirty[i], w.dirty = nil, false
		w.stamp(now)
		w.schedule()
	}
	q.dirty = q.dirty[:0]

	switch first := q.first(); {
	case q.cutoff != never: // checkTimeouts has the timer.
		return
	case first == q.setFor:
	case first == never:
		q.timer.Stop()
	case q.timer == nil:
		q.timer = s.core.AfterFunc(first-now, s.checkTimeouts)
	default:
		q.timer.Reset(first - now)
	}
	q.setFor = q.first()
}

// checkTimeouts first lets every timer that is due run, by setting its own behind them.
// Otherwise, on a late loop, one connection's timeout would bring another's ahead of the
// heartbeat that was due to prevent it.
func (s *Shared) checkTimeouts() {
	q, now := &s.timeouts, s.core.AttentiveNow()
	if q.cutoff == never {
		q.cutoff = now
	} else {
		for n := 0; n < checksPerTurn && q.first() <= q.cutoff; n++ {
			w := q.heap[0]
			q.remove(w)
			w.check(now)
		}
	}
	if q.first() <= q.cutoff {
		q.timer.Reset(0)
	} else {
		q.setFor, q.cutoff = never, never
	}
}

func (q *timeoutQueue) first() time.Duration {
	if len(q.heap) == 0 {
		return never
	}
	return q.heap[0].due
}

// extraTimers returns what Stats must add to the core's one timer, to count one for each watchdog.
func (q *timeoutQueue) extraTimers() int { return max(len(q.heap)-1, 0) }

func (q *timeoutQueue) bringForward(w *watchdog, due time.Duration) {
	queued := w.due != never
	w.due = due
	if queued {
		heap.Fix(&q.heap, int(w.index))
	} else {
		heap.Push(&q.heap, w)
	}
}

// remove takes w out of the queue. It may be nil, or not there.
func (q *timeoutQueue) remove(w *watchdog) {
	if w != nil && w.due != never {
		heap.Remove(&q.heap, int(w.index))
		w.due = never
	}
}

// watchdogHeap implements [heap.Interface].
type watchdogHeap []*watchdog

func (h watchdogHeap) Len() int           { return len(h) }
func (h watchdogHeap) Less(i, j int) bool { return h[i].due < h[j].due }

func (h watchdogHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = int32(i), int32(j)
}

func (h *watchdogHeap) Push(x any) {
	w := x.(*watchdog)
	w.index = int32(len(*h))
	*h = selector.Reach(*h, selector.Slot(w.index)) // It leaves less garbage than append.
	(*h)[w.index] = w
}

func (h *watchdogHeap) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return w
}
