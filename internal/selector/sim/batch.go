package sim

import (
	"slices"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// Poison is the byte that fills a lent buffer once the loan is over.
const Poison = 0xDB

func poison(p []byte) {
	for i := range p {
		p[i] = Poison
	}
}

// endless is a timeout so long that the clock does not jump to its end.
const endless = 100 * 365 * 24 * time.Hour

// Select implements [selector.Selector].
func (s *Selector) Select(timeout time.Duration) (int, error) {
	k := s.k
	s.enter("Select")
	defer k.unlock()
	s.reclaim()
	s.counters.Calls++
	s.copied = 0
	k.script.record(timeout)
	k.callHook(k.script.onSelect, timeout)
	k.now += k.script.costs.Select

	switch {
	case timeout < 0 && timeout != selector.Forever:
		k.breach("Select with a timeout of %v", timeout)
		return 0, nil
	case s.failure != nil:
		return 0, s.failure
	case k.script.selects.due():
		s.unreliable = true
		return 0, k.script.selects.err
	}
	if s.gather(false) || timeout == 0 || s.gather(true) {
		return s.events(), nil
	}
	err := s.wait(timeout)
	return s.events(), err
}

func (s *Selector) events() int { return len(s.batch) + s.files.Len() }

func (s *Selector) wait(timeout time.Duration) error {
	k := s.k
	s.counters.Waits++
	if k.script.earlyWaits.due() {
		return k.script.earlyWaits.err
	}
	if k.chance(k.cfg.Faults.Signal) {
		return selector.ErrInterrupted
	}
	timed, deadline := timeout != selector.Forever && timeout < endless, k.now+timeout
	k.callHook(k.script.onBlock, timeout)
	for s.failure == nil && !s.gather(true) {
		due, busy := k.nextOnDisk(s)
		switch {
		case busy && !k.cfg.HoldClock && (!timed || due <= deadline):
			k.now = due
			continue
		case timed && (k.now >= deadline || !k.cfg.HoldClock):
			k.now = max(k.now, deadline)
			return nil
		case timed && s.wedged && s.cancelling(): // Nobody could advance a stepped loop's clock from here.
			k.now = deadline
			return nil
		case k.cfg.NeverBlock:
			return selector.ErrInterrupted
		}
		k.changed.Wait()
	}
	return s.failure
}

func (s *Selector) cancelling() bool {
	return slices.ContainsFunc(s.slots, func(a *attachment) bool {
		return a != nil && slices.ContainsFunc(a.inFlight, func(o *operation) bool { return o.cancelled })
	})
}

func (k *Kernel) callHook(hook func(time.Duration), timeout time.Duration) {
	if hook != nil {
		k.unlock()
		defer k.lock()
		hook(timeout)
	}
}

// gather runs the operations and batches their results, all of them if the loop would
// otherwise wait. It reports whether there is a batch or a wakeup, which it uses up.
func (s *Selector) gather(beforeWait bool) bool {
	k := s.k
	late := func() bool { return !beforeWait && k.chance(k.cfg.Faults.Late) }
	if s.working() {
		s.first++
		for i := range s.slots {
			a := s.slots[(s.first+i)%len(s.slots)]
			if a == nil || a.socket.closed {
				continue
			}
			for _, o := range a.inFlight {
				if !late() {
					o.run(k, beforeWait)
				}
				n := len(o.results) - o.batched
				if n > 0 && late() {
					n = k.rand.IntN(n)
				}
				s.enqueue(o, n)
			}
		}
	}
	if len(s.batch) > 1 && k.chance(k.cfg.Faults.Reorder) {
		k.rand.Shuffle(len(s.batch), func(i, j int) { s.batch[i], s.batch[j] = s.batch[j], s.batch[i] })
	}
	k.runDisk(s, late)
	woken := k.woken
	k.woken = false
	return woken || s.events() > 0
}

func (s *Selector) enqueue(o *operation, results int) {
	o.batched += results
	for range results {
		s.batch = append(s.batch, o)
	}
}

// Next implements [selector.Selector].
func (s *Selector) Next() *selector.Completion {
	s.enter("Next")
	defer s.k.unlock()
	s.reclaim()
	if len(s.batch) == 0 {
		return nil
	}
	o := s.batch[0]
	s.batch = s.batch[1:]
	s.current, o.results = o.results[0], o.results[1:]
	s.loan = s.current.Data
	o.batched--
	if !s.current.More {
		o.checkBytes(s.k)
		o.inFlight = slices.DeleteFunc(o.inFlight, func(other *operation) bool { return other == o })
	}
	s.k.now += s.k.script.costs.Completion
	return &s.current
}

// reclaim ends the loan of the last completion. Its buffer is never used again,
// so whoever kept it finds poison.
func (s *Selector) reclaim() {
	if s.loan != nil {
		poison(s.loan)
		s.lent--
	}
	s.current, s.loan = selector.Completion{}, nil
}
