package tasks

import (
	"container/list"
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
	call := func() { fn(f.value, f.err) }
	f.mu.Lock()
	a := f.gather()
	if !f.IsDone() {
		defer f.mu.Unlock()
		return a.enlist(&a.listeners, call)
	}
	calls := a.begin()
	a.add(&calls, call)
	f.mu.Unlock()
	a.notify(calls)
	return func() {}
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

// encores is how many calls that listeners make ready can join the delivery that runs
// them. The rest are posted, or a listener that adds itself could hold the loop.
const encores = 64

// audience is a Future's listeners, and the calls to them that are outstanding.
// Calls are numbered from 0 as they become ready, and made in that order.
type audience struct {
	core *executor.Core
	mu   *sync.Mutex // The Future's.

	listeners list.List // Of func().
	watchers  list.List // Of func(progress, total int64).
	ready     []func()  // The calls from number made on.
	made      int64

	delivering bool
	due, limit int64 // Where the running delivery ends, and how far encores may move that.
}

// span is the calls that one operation on the Future made ready.
type span struct{ from, to int64 }

// enlist, begin, add and complete need the lock.

func (a *audience) enlist(l *list.List, listener any) (remove func()) {
	entry := l.PushBack(listener)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		l.Remove(entry)
	}
}

func (a *audience) begin() span {
	next := a.made + int64(len(a.ready))
	return span{next, next}
}

func (a *audience) add(calls *span, call func()) {
	a.ready = append(a.ready, call)
	calls.to++
}

// complete makes the listeners ready.
func (a *audience) complete() span {
	calls := a.begin()
	for a.listeners.Len() > 0 {
		a.add(&calls, a.listeners.Remove(a.listeners.Front()).(func()))
	}
	for a.watchers.Len() > 0 {
		a.watchers.Remove(a.watchers.Front())
	}
	return calls
}

// notify sees to it that the calls are made. They go inline if F4 allows, but not while
// earlier ones are posted, which would then overtake the tasks ahead of them (T2).
func (a *audience) notify(calls span) {
	if calls.from == calls.to {
		return
	}
	a.mu.Lock()
	first := !a.delivering && a.made == calls.from
	encore := a.delivering && a.due == calls.from && calls.to <= a.limit && a.core.InLoop()
	if encore {
		a.due = calls.to
	}
	a.mu.Unlock()
	if !encore && (!first || !a.core.Inline(func() { a.deliver(calls.to) })) {
		a.post(calls.to)
	}
}

// post costs the loop's queue one item for at least one outstanding call (T9).
func (a *audience) post(to int64) {
	a.core.Deliver(func() {
		if deliver := func() { a.deliver(to) }; !a.core.Inline(deliver) { // On the loop, this is the first level.
			deliver()
		}
	})
}

// deliver makes the calls before number to. It runs on the loop, or on what succeeds
// it (F5), so never twice at once.
func (a *audience) deliver(to int64) {
	a.mu.Lock()
	a.delivering, a.due, a.limit = true, to, to+encores
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		a.delivering = false
		made, due := a.made, a.due
		a.mu.Unlock()
		if made < due { // A listener ran runtime.Goexit.
			a.post(due)
		}
	}()
	for call := a.next(); call != nil; call = a.next() {
		a.core.Do(call)
	}
}

func (a *audience) next() executor.Func {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.made >= a.due {
		return nil
	}
	call := a.ready[0]
	a.ready[0], a.ready = nil, a.ready[1:]
	a.made++
	return call
}
