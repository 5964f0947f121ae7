package reactor

import (
	"errors"
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

const never = deadline.Never

// SelectStrategy decides how a turn begins. It runs on the loop, which it must not
// block. It may call selectNow, until it returns, to poll for I/O without waiting,
// and answers with that poll's count of events or with one of the constants.
//
// The default is:
//
//	func(selectNow func() Selection, tasksPending bool) Selection {
//		if tasksPending {
//			return selectNow()
//		}
//		return SelectWait
//	}
type SelectStrategy func(selectNow func() Selection, tasksPending bool) Selection

// Selection is the answer of a [SelectStrategy]. Zero or more is a count of events,
// with which the turn goes on.
type Selection int

const (
	// SelectWait sleeps until I/O, a task or the next timer, unless one is there.
	SelectWait Selection = -1 - iota
	// SelectContinue handles what selectNow found, skips the tasks and timers, and
	// asks again. Once the loop is shutting down, tasks are no longer skipped.
	SelectContinue
	// SelectBusyWait polls without sleeping, and goes on with the turn.
	SelectBusyWait
)

// gathered is what the first phase of a turn found.
type gathered struct {
	selectNow func() Selection // The method, bound once.
	followsIO bool             // The turn before had events.
	polled    bool
	events    int
	fruitless bool // It was a wait that ended early for no reason (L13).
}

// gather fetches the turn's I/O events, and reports whether to skip its tasks (L3).
func (l *Loop) gather() (skipTasks bool) {
	l.now = l.core.YieldIfOverdue(l.now)
	l.gathered = gathered{selectNow: l.gathered.selectNow, followsIO: l.gathered.events > 0}
	l.meters.turnBegan.Store(int64(l.now))

	answer := SelectWait // The default: wait only polls if tasks are pending (L4).
	if strategy := l.group.config.SelectStrategy; strategy != nil {
		answer = l.askStrategy(strategy)
	}
	switch {
	case answer == SelectContinue && !l.core.ShuttingDown():
		return true
	case answer == SelectWait && l.gathered.events == 0:
		l.wait()
	case !l.gathered.polled:
		l.selectNow()
	}
	return false
}

func (l *Loop) askStrategy(strategy SelectStrategy) Selection {
	answer := SelectWait // If it panics.
	l.core.Do(executor.Func(func() { answer = strategy(l.gathered.selectNow, l.core.HasWork()) }))
	l.lap()
	return answer
}

func (l *Loop) selectNow() Selection {
	l.gathered.polled = true
	if l.health.fault == nil {
		l.recordSelect(l.selectWithin(0))
		l.core.Selected(l.now, l.now, l.now)
	}
	l.chargeIO()
	return Selection(l.gathered.events)
}

// wait sleeps until there is something to do, which may be at once (L5, L7).
func (l *Loop) wait() {
	if l.core.HasWork() || l.table.Pending() {
		l.selectNow()
		return
	}
	until := min(l.core.NextDeadline(), deadline.After(l.now, l.waitLimit))
	// Handlers' replies are submitted by the next select, which a yield would delay. So
	// that select only polls, and a busy loop skips reading the scheduler's metrics.
	replying := l.gathered.followsIO && l.streams.Counters().QueuedOutput > 0
	if until > l.now && (!replying || l.ranTasks) {
		l.now = l.core.YieldBeforeBlocking(l.now)
	}
	if l.health.fault != nil {
		l.sleepWithoutSelector(until)
		return
	}
	if replying || until <= l.now || !l.core.BeginSleep(until) {
		l.selectNow()
		return
	}
	l.meters.turnBegan.Store(asleep)
	start, waits := l.now, l.table.Counters().Waits
	events, err := l.selectWithin(executor.Timeout(l.now, until))
	asked := l.endSleep(l.table.Counters().Waits != waits)
	l.core.Selected(start, until, l.now)
	l.recordSelect(events, err)
	l.gathered.fruitless = events == 0 && err == nil && !asked && l.now < until
}

func (l *Loop) selectWithin(timeout time.Duration) (events int, err error) {
	l.core.SetAway(!l.stepped) // A simulation's hooks run inside Select.
	defer l.core.SetAway(false)
	return l.table.Select(timeout)
}

func (l *Loop) endSleep(slept bool) (asked bool) {
	asked = l.core.EndSleep()
	waited := l.lap()
	if slept { // A Select that only submits can take as long, and keeps the P.
		l.core.Waited(l.now-waited, l.now)
	}
	l.meters.waitTime.add(waited)
	l.meters.turnBegan.Store(int64(l.now))
	return asked
}

func (l *Loop) recordSelect(events int, err error) {
	l.gathered.events = events
	if err != nil && !errors.Is(err, selector.ErrInterrupted) {
		l.health.fault = err
		l.table.DivertFiles(true) // They would be lost with the selector.
	}
}
