package reactor

import (
	"time"

	"github.com/ringloop/ringloop/internal/executor"
)

// turn is one pass of the loop (L2). It reports whether that was the last.
func (l *Loop) turn() (over bool) {
	skipTasks := l.gather() // Asks the strategy, then polls or waits.
	budget := l.handleIO()
	ran := !skipTasks && l.runTasks(budget) // Due timers, ordinary tasks, tail tasks.
	l.flush()                               // Before any wait, so that no write is left behind.
	l.mendSelector(ran)
	l.streams.WatchTimeouts(l.now)
	l.publish()
	return l.checkShutdown()
}

// handleIO dispatches what was gathered, and returns the turn's task budget.
func (l *Loop) handleIO() (budget time.Duration) {
	l.table.Dispatch()
	if l.poll.events > 0 {
		l.table.Flush()
		l.chargeIO()
	} else {
		l.flush()
	}

	ratio, ioTime := time.Duration(l.ioRatio.Load()), l.ioTime
	l.ioTime = 0
	l.meters.ioTime.add(ioTime)
	switch {
	case ratio == 100:
		return executor.NoBudget // L12
	case l.poll.events == 0:
		return 0 // L11
	}
	return ioTime * (100 - ratio) / ratio // L9
}

func (l *Loop) runTasks(budget time.Duration) (ran bool) {
	if ran = l.core.RunTasks(l.now, budget); ran {
		l.meters.taskTime.add(l.lap())
	}
	return ran
}

// flush starts the operations that callbacks have asked for.
func (l *Loop) flush() {
	if l.table.Pending() {
		l.table.Flush()
		l.chargeIO()
	}
}

func (l *Loop) checkShutdown() (over bool) {
	over = l.core.CheckShutdown(driver{l})
	if l.core.ShuttingDown() {
		l.meters.taskTime.add(l.lap())
	}
	return over
}

// lap reads the clock, and returns the time since the last reading.
func (l *Loop) lap() time.Duration {
	last := l.now
	l.now = l.system.Now()
	return l.now - last
}

func (l *Loop) chargeIO() { l.ioTime += l.lap() }
