package budget

import (
	"slices"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
)

const (
	// slotsPerTurn bounds one turn's part of a survey, so that I/O goes on.
	slotsPerTurn = 4096
	// restFor spaces out surveys while light connections alone exceed the limit.
	restFor = 100 * time.Millisecond
)

// Holder is an endpoint that may be ended for what it holds.
type Holder interface {
	Holding() Holding
	// Shed aborts it, if it is still open.
	Shed()
	// FD is negative once its buffers are released.
	FD() int
}

// Holding is the memory that a Holder keeps in use, in bytes.
type Holding struct {
	Size  int
	Share int // What ending it should free: Size, with shared bytes divided among their holders.
}

// Account is one loop's part in a Budget, and belongs to that loop.
type Account struct {
	budget *Budget
	core   *executor.Core
	table  *registry.Table
	held   func() int

	counted int      // The loop's part of the budget's total.
	ending  []Holder // Aborted, and not yet released.
	awaited bool     // The round waits for this loop. Guarded by the budget's lock.
}

// Open adds a loop to the budget. held returns all that the loop holds now.
func (b *Budget) Open(core *executor.Core, table *registry.Table, held func() int) *Account {
	a := &Account{budget: b, core: core, table: table, held: held}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts = append(b.accounts, a)
	return a
}

// Close takes a loop that has ended out of the budget.
func (a *Account) Close() {
	b := a.budget
	a.held, a.ending = func() int { return 0 }, nil
	a.count()
	b.mu.Lock()
	b.accounts = slices.DeleteFunc(b.accounts, func(other *Account) bool { return other == a })
	b.mu.Unlock()
	b.answer(a, nil)
}

// Settle ends a turn.
func (a *Account) Settle() {
	total := a.count()
	if len(a.ending) > 0 {
		a.awaitRelease()
	} else if total > a.budget.limit {
		a.budget.review()
	}
}

// Affords reports whether n more bytes leave the group at most half over its limit. A round
// takes a few turns of its slowest loop, and this bounds what can pile up meanwhile.
func (a *Account) Affords(n int) bool {
	return a.count()+int64(n)-a.budget.limit <= a.budget.limit/2
}

// count brings the budget's total up to date, and returns it.
func (a *Account) count() (total int64) {
	change := a.held() - a.counted
	if change == 0 {
		return a.budget.total.Load()
	}
	a.counted += change
	return a.budget.total.Add(int64(change))
}

// ask has the loop do its part of a step, which must end in an answer. The caller is any
// goroutine that holds the budget's lock.
func (a *Account) ask(part func()) {
	a.awaited = true
	a.core.PostUrgent(part)
}

func (a *Account) answer(found []candidate) {
	a.count()
	a.budget.answer(a, found)
}

func (a *Account) survey(from int, found []candidate) {
	next, more := a.table.Visit(from, slotsPerTurn, func(e registry.Endpoint) {
		if h, ok := e.(Holder); ok {
			if holding := h.Holding(); holding.Size > Light {
				found = append(found, candidate{holding, h, a})
			}
		}
	})
	if more {
		a.core.PostUrgent(func() { a.survey(next, found) })
	} else {
		a.answer(found)
	}
}

func (a *Account) end(victims []Holder) {
	for _, h := range victims {
		if h.FD() >= 0 && h.Holding().Size > Light { // Otherwise it has caught up since the survey.
			h.Shed()
			a.ending = append(a.ending, h)
		}
	}
	a.awaitRelease()
}

// awaitRelease keeps the next round from ending others for bytes that are about to be freed.
func (a *Account) awaitRelease() {
	a.ending = slices.DeleteFunc(a.ending, func(h Holder) bool { return h.FD() < 0 })
	if len(a.ending) == 0 {
		a.answer(nil)
	}
}

func (a *Account) rest() { a.core.AfterFunc(restFor, func() { a.answer(nil) }) }
