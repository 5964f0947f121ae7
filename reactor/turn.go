package reactor

import "time"

// turn is one pass of the loop (L2). It reports whether that was the last.
func (l *Loop) turn() (over bool) {
	skipTasks := l.gather() // Asks the strategy, then polls or waits.
	budget := l.handleIO()
	ran := !skipTasks && l.runTasks(budget) // Due timers, ordinary tasks, tail tasks.
	l.flushAfter(ran)                       // Before any wait, so that no write is left behind.
	l.mendSelector(ran)
	l.streams.WatchTimeouts(l.now)
	l.publish()
	return l.checkShutdown()
}

// handleIO dispatches what was gathered, and returns the turn's task budget.
func (l *Loop) handleIO() (budget time.Duration) {
	l.table.Dispatch()
	if l.poll.events > 0 || l.table.Pending() {
		l.flush()
		l.chargeIO()
	}
	return l.earnings.budget(l.poll.events, l.ioRatio.Load())
}

func (l *Loop) runTasks(budget time.Duration) (ran bool) {
	if ran = l.core.RunTasks(l.now, budget); ran {
		l.meters.taskTime.add(l.lap())
	}
	return ran
}

// flushAfter flushes what the task phase has left. The I/O of tasks earns no budget (L9).
func (l *Loop) flushAfter(ranTasks bool) {
	if !l.table.Pending() {
		return
	}
	before := l.table.InFlight()
	if l.flush(); ranTasks {
		l.earnings.caused += l.table.InFlight() - before
		l.meters.ioTime.add(l.lap())
	} else {
		l.chargeIO()
	}
}

// flush starts the operations that callbacks have asked for.
func (l *Loop) flush() {
	l.handled = true
	l.table.Flush()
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

func (l *Loop) chargeIO() {
	spent := l.lap()
	l.earnings.ioTime += spent
	l.meters.ioTime.add(spent)
}
