package sim

import (
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// maxTimeouts bounds the record of timeouts. When full, it loses its older half.
const maxTimeouts = 1 << 14

// script is what a test has told the selectors to do, and what they have done.
type script struct {
	earlyWaits, selects, setups, attaches, accepts mishap

	costs             Costs
	onSelect, onBlock func(timeout time.Duration)

	timeouts []time.Duration
	wakes    int
	made     int
}

// mishap is an outcome that is due a number of times.
type mishap struct {
	times int
	err   error
}

func (m *mishap) due() bool {
	if m.times <= 0 {
		return false
	}
	m.times--
	return true
}

func (s *script) record(timeout time.Duration) {
	if len(s.timeouts) == maxTimeouts {
		s.timeouts = append(s.timeouts[:0], s.timeouts[maxTimeouts/2:]...)
	}
	s.timeouts = append(s.timeouts, timeout)
}

// Costs is how much fake time a selector's work takes.
type Costs struct {
	Select     time.Duration // Each Select, apart from its wait.
	Completion time.Duration // Each completion that Next returns.
}

func set[T any](k *Kernel, field *T, value T) {
	k.lock()
	defer k.unlock()
	*field = value
}

func get[T any](k *Kernel, field *T) T {
	k.lock()
	defer k.unlock()
	return *field
}

// Fruitless makes the next n waits return at once with nothing.
func (k *Kernel) Fruitless(n int) { set(k, &k.script.earlyWaits, mishap{n, nil}) }

// Interrupt makes the next n waits return at once with ErrInterrupted.
func (k *Kernel) Interrupt(n int) { set(k, &k.script.earlyWaits, mishap{n, selector.ErrInterrupted}) }

// FailSelect makes the next n calls of Select fail, on whichever selector.
func (k *Kernel) FailSelect(n int, err error) { set(k, &k.script.selects, mishap{n, err}) }

// FailNewSelector makes the next n calls of NewSelector fail.
func (k *Kernel) FailNewSelector(n int, err error) { set(k, &k.script.setups, mishap{n, err}) }

// FailAttach makes the next n calls of Attach fail.
func (k *Kernel) FailAttach(n int, err error) { set(k, &k.script.attaches, mishap{n, err}) }

// FailAccept makes the next n calls of Accept fail.
func (k *Kernel) FailAccept(n int, errno syscall.Errno) { set(k, &k.script.accepts, mishap{n, errno}) }

// Break makes Select fail for good on the selectors that are open now.
func (k *Kernel) Break(err error) { k.spoil(func(s *Selector) { s.failure = err }) }

// Wedge keeps the selectors that are open now from ever finishing an operation,
// cancelled or not. They still wait and wake.
func (k *Kernel) Wedge() { k.spoil(func(s *Selector) { s.wedged = true }) }

func (k *Kernel) spoil(how func(*Selector)) {
	k.lock()
	defer k.unlock()
	for _, s := range k.selectors {
		s.unreliable = true
		how(s)
	}
}

// SetCosts makes a selector's work take fake time.
func (k *Kernel) SetCosts(c Costs) { set(k, &k.script.costs, c) }

// OnSelect sets a function, or nil, that each Select calls first. It may use k.
func (k *Kernel) OnSelect(fn func(timeout time.Duration)) { set(k, &k.script.onSelect, fn) }

// OnBlock sets a function, or nil, that Select calls when it has found nothing
// and is about to wait. It may use k, and what it does can end that wait.
func (k *Kernel) OnBlock(fn func(timeout time.Duration)) { set(k, &k.script.onBlock, fn) }

// Timeouts returns the timeout of each Select since it was last called.
func (k *Kernel) Timeouts() []time.Duration {
	k.lock()
	defer k.unlock()
	timeouts := k.script.timeouts
	k.script.timeouts = nil
	return timeouts
}

// Wakes returns how often Wake has been called.
func (k *Kernel) Wakes() int { return get(k, &k.script.wakes) }

// Selectors returns how many selectors NewSelector has made.
func (k *Kernel) Selectors() int { return get(k, &k.script.made) }

// Descriptors returns how many descriptors are open.
func (k *Kernel) Descriptors() int { return get(k, &k.open) }
