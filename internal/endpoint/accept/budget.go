package accept

import "time"

// maxBudgetWait is about how long an acceptor waits for its group's buffers, before it takes
// a batch all the same. If only light connections fill the budget, it may never be met.
const maxBudgetWait = 64 * time.Millisecond

// Budget is shared by the gates of all listeners that one group serves.
type Budget struct {
	// Exceeded reports whether the group holds too much to take more connections (C37). It
	// is nil if there is no budget. Any goroutine may call it.
	Exceeded func() bool
}

// awaitBudget backs off while the budget is exceeded. It looks again after a doubling
// delay, which needs no wakeup from the loops, and those may be another group's.
func (a *Acceptor) awaitBudget() {
	switch b := a.gate.Budget; {
	case b == nil || b.Exceeded == nil || !a.ready || a.backingOff:
	case !b.Exceeded() || a.budgetWait >= maxBudgetWait:
		a.budgetWait = 0
	default:
		delay := max(a.budgetWait, firstDelay)
		a.budgetWait += delay
		a.sleep(delay)
	}
}
