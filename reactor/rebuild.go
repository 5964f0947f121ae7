package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/tasks"
)

// What a loop reports about its selector, through [Config.OnError].
var (
	// ErrSelectorSpinning tells that waits kept ending early for no reason, so the
	// selector is being rebuilt.
	ErrSelectorSpinning = errors.New("ringloop: selector keeps waking for nothing")
	// ErrSelectorFailed wraps an error from a selector, or from replacing one.
	ErrSelectorFailed = errors.New("ringloop: selector failed")
)

// retryEvery spaces out the attempts to replace a selector that keeps failing (L15).
const retryEvery = time.Second

// health is what a loop knows about the state of its selector.
type health struct {
	fruitless int
	fault     error // The selector's error. The selector is not used until the next rebuild.
	spinning  error // Why a rebuild is due, though the selector works.
	retryAt   time.Duration
	requests  []rebuildRequest // The posts of one turn, or of those that it takes a disk to answer.
	refusal   error            // Set when the loop has released its selector.

	// A loop with a fault cannot wait in its selector, and sleeps on wakeChan.
	sleeping atomic.Bool
	wakeChan executor.WakeChan
	sleep    func(timeout time.Duration)
}

type rebuildRequest struct {
	choice choice
	done   func(error)
}

// Rebuild moves every loop to a new selector of the given back end, which may be
// the other one. Traffic goes on, and no connection, byte, task or timer is lost. A
// loop that cannot set up its new selector keeps the old one and fails the Future.
// One that has [File] operations in its ring goes on using that until they have ended.
// Auto chooses as it does for [NewGroup], but leaves a Portable group on Portable. A move
// to or from that gives [errors.ErrUnsupported].
//
// Any goroutine may call Rebuild. The Future depends on all of the group's loops, so
// none of them can wait for it, and its listeners run on another goroutine.
func (g *Group) Rebuild(b Backend) *tasks.Future[struct{}] {
	p := newOutcome(executor.ForGroup(executor.Cores(g)))
	done := func(err error) { completePromise(p, err) }
	current := *g.loops[0].choice.Load()
	switch b, err := b.resolve(); {
	case err != nil:
		done(err)
	case b == Auto && current.backend == Portable:
		g.rebuild(current, done)
	case !sameSockets(current.backend, b):
		done(errOtherSockets(current.backend, b))
	case b != Auto:
		g.rebuild(choice{backend: b}, done)
	default:
		g.rebuild(choice{backend: IOURing, auto: true}, func(err error) {
			if errors.Is(err, ErrSelectorFailed) {
				g.rebuild(choice{backend: Epoll, whyNotIOURing: err}, done)
			} else {
				done(err)
			}
		})
	}
	return p.Future()
}

func (g *Group) rebuild(c choice, then func(error)) {
	r := rebuildRequest{c, countdown(len(g.loops), then)}
	refused := 0
	g.rebuildMu.Lock()
	for _, l := range g.loops {
		if !l.core.Post(func() { l.requestRebuild(r) }) {
			refused++
		}
	}
	g.rebuildMu.Unlock()
	for range refused {
		r.done(tasks.ErrShutdown)
	}
}

func (l *Loop) requestRebuild(r rebuildRequest) {
	if h := &l.health; h.refusal != nil {
		r.done(h.refusal)
	} else {
		h.requests = append(h.requests, r)
	}
}

func (l *Loop) refuseRebuilds(cause error) {
	h := &l.health
	for _, r := range h.requests {
		r.done(cause)
	}
	h.requests, h.refusal = nil, cause
}

// checkSelector rebuilds the selector if somebody asked, if it spins (L13), or if it
// has failed (L15). It runs outside any callback, since a rebuild calls handlers.
func (l *Loop) checkSelector() {
	h := &l.health
	// File operations cannot be cancelled. The loop goes on with its turns until those in
	// the selector have ended, and leaves new ones to the workers until the turn after the rebuild.
	due := len(h.requests) > 0 || h.spinning != nil
	if vacated := l.table.DivertFiles(due || h.fault != nil); due && !vacated && h.fault == nil {
		return
	}
	for len(h.requests) > 0 {
		r := h.requests[0] // It stays listed, in case the loop dies while rebuilding.
		err := l.rebuild(r.choice)
		h.requests = h.requests[1:]
		r.done(err)
	}
	switch {
	case h.fault != nil:
		if l.now >= h.retryAt {
			l.recoverFrom(fmt.Errorf("%w: %w", ErrSelectorFailed, h.fault))
			h.fault, h.retryAt = nil, l.now+retryEvery
		}
	case h.spinning != nil:
		l.recoverFrom(h.spinning)
	case l.ranTasks || l.gathered.events > 0:
		h.fruitless = 0
	case l.gathered.fruitless:
		h.fruitless++
		if h.fruitless == cmp.Or(l.group.config.FruitlessWaits, defaultFruitlessWaits) {
			h.spinning = fmt.Errorf("%w: %d times in a row", ErrSelectorSpinning, h.fruitless)
			l.checkSelector()
		}
	}
}

func (l *Loop) recoverFrom(cause error) {
	l.core.Report(cause)
	c := *l.choice.Load()
	// rebuild reports its own failure, and nobody else is waiting.
	if err := l.rebuild(c); err != nil && c.auto && l.health.fault != nil {
		_ = l.rebuild(choice{backend: Epoll, whyNotIOURing: err})
	}
}

// rebuild replaces the selector, or keeps the old one and says why (L14).
func (l *Loop) rebuild(c choice) error {
	defer l.lap()
	l.health.fruitless, l.health.spinning = 0, nil
	next, err := l.openSelector(c.backend)
	if err != nil {
		err = fmt.Errorf("%w: rebuild: %w", ErrSelectorFailed, err)
		l.core.Report(err)
		return err
	}
	if err := l.table.Rebuild(next); err != nil {
		l.core.Report(fmt.Errorf("%w: while being replaced: %w", ErrSelectorFailed, err))
	}
	l.health.fault = nil
	l.choice.Store(&c)
	l.meters.rebuilds.Add(1)
	l.table.Flush()
	return nil
}

// sleepWithoutSelector is the wait of a loop whose selector has failed. Tasks and
// timers still end it.
func (l *Loop) sleepWithoutSelector(until time.Duration) {
	h := &l.health
	until = min(until, h.retryAt)
	if l.files.Pending > 0 {
		until = min(until, l.now+time.Millisecond) // A worker can wake only a selector.
	}
	h.sleeping.Store(true)
	defer h.sleeping.Store(false)
	if until > l.now && l.core.BeginSleep(until) {
		l.meters.turnBegan.Store(asleep)
		h.sleep(until - l.now)
		l.endSleep(true)
	}
}
