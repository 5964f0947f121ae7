// Package budget keeps the buffers of a group's loops within a limit, by ending the
// connections that hold the most (C37).
//
// Below the limit, loops only add to a total. Past it, they work in rounds of two steps:
//
//  1. Every loop surveys its connections. The last to finish ranks what they all found.
//  2. The loops end those at the top, and wait until their buffers are released.
//
// So no connection needs any state for this, and no loop touches another's.
package budget

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// Light is the most that a connection can hold and be sure of being spared.
	Light = 16 << 10
	// Heavy is the most that a connection can hold without asking [Account.Affords].
	Heavy = 64 << 10

	// A round frees a sixteenth of the limit more than it must, or steady growth
	// would bring a survey for each connection.
	marginShare = 16
)

// Budget is a group's limit, and the total that its loops hold. Any goroutine may use it.
type Budget struct {
	limit int64
	total atomic.Int64

	mu        sync.Mutex
	accounts  []*Account
	step      step
	found     []candidate // So far, by the survey under way.
	surveyed  int64       // The total when the last survey began.
	fruitless bool        // That survey found nothing to end.
}

type step uint8

const (
	idle step = iota
	surveying
	shedding // Or resting, if there was nothing to end.
)

// candidate is a connection that a survey found not to be light.
type candidate struct {
	Holding
	holder  Holder
	account *Account
}

// New returns a budget of limit bytes, which is more than zero.
func New(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Exceeded reports whether the loops hold more than the limit.
func (b *Budget) Exceeded() bool { return b.total.Load() > b.limit }

// review begins a round, if one is needed and none is under way.
func (b *Budget) review() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.beginRound()
}

func (b *Budget) beginRound() {
	total := b.total.Load()
	if b.step != idle || total <= b.limit || b.fruitless && total == b.surveyed {
		return
	}
	b.step, b.surveyed = surveying, total
	for _, a := range b.accounts {
		a.ask(func() { a.survey(0, nil) })
	}
}

// answer records that a loop has done its part of the step.
func (b *Budget) answer(a *Account, found []candidate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !a.awaited {
		return
	}
	a.awaited, b.found = false, append(b.found, found...)
	if b.step == surveying && !b.awaitsAny() {
		b.shed()
	}
	if !b.awaitsAny() {
		b.step = idle
		b.beginRound()
	}
}

func (b *Budget) awaitsAny() bool {
	return slices.ContainsFunc(b.accounts, func(a *Account) bool { return a.awaited })
}

// shed follows a survey, and gives each loop the connections that it is to end.
func (b *Budget) shed() {
	found, total := b.found, b.total.Load()
	b.step, b.found, b.fruitless = shedding, nil, false
	if total <= b.limit || len(b.accounts) == 0 {
		return
	}
	if len(found) == 0 {
		b.fruitless = true
		b.accounts[0].ask(b.accounts[0].rest)
		return
	}
	victims := largest(found, total-b.limit+b.limit/marginShare)
	for _, a := range b.accounts {
		if own := victims[a]; len(own) > 0 {
			a.ask(func() { a.end(own) })
		}
	}
}

// largest returns, by loop, as many of the largest holders as should free excess bytes.
func largest(found []candidate, excess int64) map[*Account][]Holder {
	slices.SortStableFunc(found, func(x, y candidate) int { return cmp.Compare(y.Size, x.Size) })
	victims := map[*Account][]Holder{}
	for _, c := range found {
		if excess <= 0 {
			break
		}
		excess -= int64(c.Share)
		victims[c.account] = append(victims[c.account], c.holder)
	}
	return victims
}
