package accept

import "time"

// maxBudgetWait is about how long an acceptor waits for its group's buffers, before it takes
// a batch all the same. If only light connections fill the budget, it may never be met.
const maxBudgetWait = 64 * time.Millisecond

// awaitBudget backs off while the budget is exceeded. It looks again after a doubling
// delay, which needs no wakeup from the loops, and those may be another group's.
func (a *Acceptor) awaitBudget() {
	switch overBudget := a.gate.OverBudget; {
	case overBudget == nil || !a.ready || a.backingOff:
	case !overBudget() || a.budgetWait >= maxBudgetWait:
		a.budgetWait = 0
	default:
		delay := max(a.budgetWait, firstDelay)
		a.budgetWait += delay
		a.sleep(delay)
	}
}
