package deadline

import "time"

type state uint8

const (
	idle state = iota
	waiting
	due
)

// Timer is a function and its place in a Set.
type Timer struct {
	set        *Set
	fn         func()
	scope      *Scope
	prev, next *Timer // In the scope, while pending.
	index      int32  // In the heap that state names.
	state      state
}

// NewTimer returns a timer that is not armed. The scope may be nil.
func (s *Set) NewTimer(scope *Scope, fn func()) *Timer {
	return &Timer{set: s, scope: scope, fn: fn}
}

// Pending reports whether the timer is still to fire.
func (t *Timer) Pending() bool { return t.state != idle }

// Stop is Disarm for users, who may be on the wrong goroutine.
func (t *Timer) Stop() bool {
	t.set.owner.CheckInLoop("Timer.Stop")
	return t.Disarm()
}

// Reset is Arm for users. It reports whether t was pending.
func (t *Timer) Reset(d time.Duration) bool {
	t.set.owner.CheckInLoop("Timer.Reset")
	pending := t.Pending()
	t.Arm(After(t.set.owner.Now(), d), t.set.Ticket())
	return pending
}

// Arm sets or moves the deadline, unless the timer's set or scope is closed.
func (t *Timer) Arm(at time.Duration, ticket uint64) {
	it := item{int64(at), ticket, t}
	if t.state == waiting {
		t.set.waiting.place(int(t.index), it)
		return
	}
	if t.set.closed || t.scope != nil && t.scope.closed {
		return
	}
	t.Disarm()
	t.state = waiting
	t.set.waiting.push(it)
	if t.scope != nil {
		t.scope.add(t)
	}
}

// Disarm keeps the timer from firing, and reports whether it was pending.
func (t *Timer) Disarm() bool {
	switch t.state {
	case idle:
		return false
	case waiting:
		t.set.waiting.remove(int(t.index))
	case due:
		t.set.due.remove(int(t.index))
	}
	t.state = idle
	if t.scope != nil {
		t.scope.remove(t)
	}
	return true
}
