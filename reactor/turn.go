package reactor

import "time"

// turn is one pass of the loop (L2). It reports whether that was the last.
func (l *Loop) turn() (over bool) {
	skipTasks := l.gather() // Asks the strategy, then polls or waits.
	budget := l.handleIO()
	l.ranTasks = !skipTasks && l.runTasks(budget) // Due timers, ordinary tasks, tail tasks.
	l.flushTasks()                                // Before any wait, so that no write is left behind.
	l.checkSelector()
	l.streams.UpdateTimeouts(l.now)
	l.settleBuffers()
	l.publish()
	return l.checkShutdown()
}

// handleIO dispatches what was gathered, and returns the turn's task budget.
func (l *Loop) handleIO() (budget time.Duration) {
	l.table.Dispatch()
	if l.gathered.events > 0 || l.table.Pending() {
		l.table.Flush()
		l.chargeIO()
	}
	return l.taskBudget.take(l.gathered.events, l.ioRatio.Load())
}

func (l *Loop) runTasks(budget time.Duration) (ran bool) {
	ran = l.core.RunTasks(l.now, budget)
	if ran {
		l.meters.taskTime.add(l.lap())
	}
	return ran
}

// flushTasks flushes what the task phase has left. The I/O of tasks adds no budget (L9).
func (l *Loop) flushTasks() {
	if !l.table.Pending() {
		return
	}
	before := l.table.InFlight()
	l.table.Flush()
	if l.ranTasks {
		l.taskBudget.caused += l.table.InFlight() - before
		l.meters.ioTime.add(l.lap())
	} else {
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

func (l *Loop) chargeIO() {
	spent := l.lap()
	l.taskBudget.ioTime += spent
	l.meters.ioTime.add(spent)
}
