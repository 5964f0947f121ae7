package registry

import (
	"errors"
	"fmt"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// settleLimit is how long a selector gets to finish cancelled operations (L14).
const settleLimit = time.Second

// ErrUnsettled ends an endpoint whose selector never finished an operation.
var ErrUnsettled = errors.New("selector did not finish an operation")

// Rebuild moves every endpoint to next and closes the old selector. Endpoints
// get the results of what was in flight meanwhile, so callbacks run: never call
// it from one. Whatever it returns, next is in use.
func (t *Table) Rebuild(next selector.Selector) error {
	t.successor = next
	err := errors.Join(t.settle(), t.vacate())
	t.each(func(e *Entry) {
		if !e.detached { // As one that was closed during the last rebuild still is.
			t.selector.Detach(e.slot)
			e.detached = true
		}
	})
	t.retired = t.Counters()
	err = errors.Join(err, t.closeSelector())
	t.selector, t.successor, t.settling = next, nil, false
	t.free, t.lost = append(t.free, t.lost...), nil

	t.each(func(e *Entry) {
		if !e.closed {
			if err := next.Attach(e.slot, e.FD(), e.kind); err != nil {
				e.owner.Abort(fmt.Errorf("move to a new selector: %w", err))
			} else {
				e.detached = false
			}
		}
		e.Touch()
	})
	return err
}

// Shutdown tells each endpoint that the loop has begun to shut down (C18).
// From now on, owners should add no endpoint without telling it so by NotifyShutdown.
func (t *Table) Shutdown() {
	t.stopping = true
	t.each((*Entry).NotifyShutdown)
}

// Stopping reports whether Shutdown or Close has been called.
func (t *Table) Stopping() bool { return t.stopping }

// Settling reports whether a rebuild or Close is waiting for the operations in flight.
func (t *Table) Settling() bool { return t.settling }

// NotifyShutdown gives the owner its one Shutdown call, if the loop is shutting down.
func (e *Entry) NotifyShutdown() {
	if e.table.stopping {
		e.NotifyShutdownNow()
	}
}

// NotifyShutdownNow gives the owner its one Shutdown call, even if the loop runs on.
func (e *Entry) NotifyShutdownNow() {
	if !e.notified && !e.closed {
		e.notified = true
		e.owner.Shutdown()
	}
}

// Notified reports whether the owner has had its Shutdown call.
func (e *Entry) Notified() bool { return e.notified }

// Close aborts the endpoints that are left, releases them, closes the selector, and
// waits for every file operation. If a callback cuts it short with runtime.Goexit, call it again.
func (t *Table) Close(cause error) (err error) {
	if !t.closed {
		err = t.closeAll(cause)
	}
	t.awaitWorkers()
	return err
}

func (t *Table) closeAll(cause error) error {
	t.stopping, t.refusal = true, cause
	t.each(func(e *Entry) {
		if !e.closed {
			e.owner.Abort(cause)
		}
	})
	err := t.settle()
	t.each(t.release)
	err = errors.Join(err, t.vacate())
	t.touched, t.flushing, t.closed = nil, nil, true
	if t.successor != nil {
		err = errors.Join(err, t.successor.Close())
	}
	return errors.Join(err, t.closeSelector())
}

// settle cancels everything in flight and dispatches until it has all ended.
// It gives up the endpoints that the selector fails.
func (t *Table) settle() error {
	t.settling = true
	t.each(func(e *Entry) { e.Cancel(e.inFlight) })

	// Only waiting counts against the limit: slow callbacks are not the selector's fault.
	var err error
	for left := settleLimit; t.inFlight > 0 && left > 0 && err == nil; {
		start := t.System.Now()
		_, err = t.selector.Select(left)
		if errors.Is(err, selector.ErrInterrupted) {
			err = nil
		}
		left -= t.System.Now() - start
		t.Dispatch()
	}
	if t.inFlight == 0 {
		return nil
	}

	err = errors.Join(ErrUnsettled, err)
	t.each(func(e *Entry) {
		switch {
		case e.inFlight == 0 || e.closed:
		case e.kind == selector.Listener && t.successor != nil:
			// It has no stream to lose, and its backlog waits for the next selector.
			e.inFlight, e.cancelled, e.detached = 0, 0, true
		default:
			e.owner.Abort(err)
		}
	})
	t.inFlight = 0
	t.each(func(e *Entry) {
		if e.inFlight != 0 {
			t.release(e)
		}
	})
	return err
}
