package tasks

import (
	"slices"
	"sync"

	"github.com/ringloop/ringloop/internal/executor"
)

// OnComplete calls fn with the outcome: once, on f's loop, after the listeners that
// were added earlier. If f is done and the caller is on that loop, this may happen
// before OnComplete returns. When the loop has terminated, fn runs on another
// goroutine instead. A panic in fn is reported, and so is a nil fn.
//
// Calling remove before f completes keeps fn from running.
func (f *Future[T]) OnComplete(fn func(T, error)) (remove func()) {
	if fn == nil {
		f.reportNilListener()
		return func() {}
	}
	listener := new(func() { fn(f.value, f.err) })
	f.mu.Lock()
	a, done := f.gather(), f.IsDone()
	if done {
		a.ready = append(a.ready, *listener)
	} else {
		a.listeners = append(a.listeners, listener)
	}
	f.mu.Unlock()
	if done {
		a.notify()
	}
	return func() { unlist(a.mu, &a.listeners, listener) }
}

// reportNilListener goes by way of the loop, which is where reports are promised.
func (f *Future[T]) reportNilListener() {
	if report := func() { f.core.Report(ErrNilTask) }; !f.core.Inline(report) {
		f.core.Deliver(report)
	}
}

// gather returns the audience of f, which is locked.
func (f *Future[T]) gather() *audience {
	if f.audience == nil {
		f.audience = &audience{core: f.core, mu: &f.mu}
	}
	return f.audience
}

func unlist[L any](mu *sync.Mutex, list *[]*L, listener *L) {
	mu.Lock()
	defer mu.Unlock()
	if i := slices.Index(*list, listener); i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
}

// encores is how many calls that became ready during a delivery join it. The rest
// wait for the next turn, or a listener that adds itself could hold the loop.
const encores = 64

// audience is a Future's listeners, and the calls to them that are outstanding.
type audience struct {
	core *executor.Core
	mu   *sync.Mutex // The Future's.

	listeners  []*func()
	watchers   []*func(progress, total int64)
	ready      []func() // Calls to make, in order.
	posted     bool     // A delivery is in the lane. There is never a second (T9).
	delivering bool
}

// complete makes the listeners ready. The caller holds the lock.
func (a *audience) complete() {
	for _, listener := range a.listeners {
		a.ready = append(a.ready, *listener)
	}
	a.listeners, a.watchers = nil, nil
}

// notify sees to it that the ready calls are made: inline, if F4 allows.
func (a *audience) notify() {
	a.mu.Lock()
	needed := len(a.ready) > 0 && !a.delivering
	a.mu.Unlock()
	if needed && !a.core.Inline(a.deliver) {
		a.post()
	}
}

func (a *audience) post() {
	a.mu.Lock()
	needed := len(a.ready) > 0 && !a.posted
	a.posted = a.posted || needed
	a.mu.Unlock()
	if needed {
		a.core.Deliver(func() {
			a.mu.Lock()
			a.posted = false
			a.mu.Unlock()
			if !a.core.Inline(a.deliver) { // On the loop, this counts as the first level.
				a.deliver()
			}
		})
	}
}

// deliver makes the ready calls. It runs on the loop, or on what succeeds it (F5),
// so never twice at once.
func (a *audience) deliver() {
	a.mu.Lock()
	a.delivering = true
	share := len(a.ready) + encores
	a.mu.Unlock()
	defer func() { // Deferred, since a listener may call runtime.Goexit.
		a.mu.Lock()
		a.delivering = false
		a.mu.Unlock()
		a.post()
	}()
	for range share {
		call := a.next()
		if call == nil {
			return
		}
		a.core.Do(call)
	}
}

func (a *audience) next() executor.Func {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.ready) == 0 {
		return nil
	}
	call := a.ready[0]
	a.ready[0], a.ready = nil, a.ready[1:]
	return call
}
