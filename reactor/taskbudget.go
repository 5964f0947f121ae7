package reactor

import (
	"time"

	"github.com/ringloop/ringloop/internal/executor"
)

// touchLimit is how many sockets a turn's tasks may leave to be flushed. Queueing
// output takes a task far less time than sending it takes the loop (L10).
const touchLimit = 1024

// taskBudget turns time spent on I/O into time allowed for tasks. I/O that tasks cause
// is left out, or a broadcast would enlarge its own budget with every turn (L9).
type taskBudget struct {
	ioTime time.Duration // Since the last task phase.
	caused int           // Operations that tasks started, not yet matched with an event.
}

// take returns the budget of a turn that had the given number of events, and resets ioTime.
func (b *taskBudget) take(events int, ratio int64) time.Duration {
	ioTime, caused := b.ioTime, min(b.caused, events)
	b.ioTime, b.caused = 0, b.caused-caused
	if events == 0 {
		b.caused = 0 // They did not complete at once, so later events are not put down to them.
	}
	switch {
	case ratio == 100:
		return executor.NoBudget // Run all that is queued, however long it takes (L12).
	case events == 0:
		return 0 // No I/O, so select again after 64 tasks (L11).
	}
	// The kernel does the work of many events in one call, so each is given an equal part.
	ioTime -= ioTime * time.Duration(caused) / time.Duration(events)
	return ioTime * time.Duration(100-ratio) / time.Duration(ratio)
}

func (l *Loop) flushIsLong() bool { return l.table.Touched() >= touchLimit }
