// Package registry keeps a loop's descriptors and the operations in flight on
// them. It routes completions to their owners, closes a descriptor only once the
// kernel is done with it, and moves everything to a new selector on request.
//
// Everything here belongs to the loop's goroutine, except as [Table.Select] says.
package registry

import (
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// Endpoint is the owner of a descriptor: a connection, a listener, a watch. It
// embeds an Entry, and recovers from panics in the user's code that it calls.
type Endpoint interface {
	// Complete takes the result of an operation, ECANCELED included.
	Complete(*selector.Completion)
	// Flush starts and cancels operations until they match what the endpoint
	// wants now. It follows Entry.Touch, and every rebuild.
	Flush()
	// Shutdown tells that the loop has begun to shut down, or follows
	// Entry.NotifyShutdownNow. It comes once.
	Shutdown()
	// Abort must end the endpoint at once, by calling Entry.Close.
	Abort(cause error)
	// Released comes last, after Entry.Close, when the descriptor is closed.
	// Unless settled, the kernel may still read the bytes of a Send.
	Released(settled bool)
	// SoleOwner reports whether it is certain that nobody has duplicated the descriptor.
	// The Entry's own answer is no.
	SoleOwner() bool

	entry() *Entry
}

// Table is the set of a loop's endpoints.
type Table struct {
	// System is the loop's half of the seam that no rebuild replaces.
	System selector.System

	selector   selector.Selector
	successor  selector.Selector // Set while a rebuild settles.
	retired    selector.Counters // All but the present selector's.
	entries    []*Entry          // By slot; as long as the most descriptors ever held.
	free       []selector.Slot
	lost       []selector.Slot // Still taken on a broken selector; free again after the rebuild.
	touched    []*Entry        // Due a Flush. An entry is here at most once.
	flushing   []*Entry
	inFlight   int // Operations that await their final completion.
	turn       uint64
	files      files
	holds      int
	background int  // Entries that do not delay a shutdown.
	settling   bool // No operation may start.
	stopping   bool
	closed     bool  // The selector is.
	refusal    error // Why Add fails, once the table is closed.
}

// New returns an empty table, which owns sel from now on.
func New(sel selector.Selector, sys selector.System) *Table {
	return &Table{System: sys, selector: sel}
}

// Add registers fd and schedules the first Flush of its owner. The table owns
// fd unless Add fails.
func (t *Table) Add(owner Endpoint, fd int, kind selector.Kind) error {
	if t.refusal != nil {
		return t.refusal
	}
	if len(t.free) == 0 {
		t.free = append(t.free, selector.Slot(len(t.entries)))
		t.entries = selector.Reach(t.entries, t.free[0])
	}
	slot := t.free[len(t.free)-1]
	if err := t.selector.Attach(slot, fd, kind); err != nil {
		return err
	}
	t.free = t.free[:len(t.free)-1]
	e := owner.entry()
	*e = Entry{table: t, owner: owner, fd: int32(fd), slot: slot, kind: kind}
	t.entries[slot] = e
	e.Touch()
	return nil
}

// Hold stands for work that has no descriptor but must end on the loop. The zero
// value holds nothing.
type Hold struct{ table *Table }

// Hold makes a graceful shutdown wait until the result is released.
func (t *Table) Hold() Hold {
	t.holds++
	return Hold{t}
}

// Release ends the hold. Further calls do nothing.
func (h *Hold) Release() {
	if h.table != nil {
		h.table.holds--
		h.table = nil
	}
}

// Len returns how much a graceful shutdown has to wait for: the holds, the file operations,
// and the endpoints that are neither released nor in the background.
func (t *Table) Len() int {
	return len(t.entries) - len(t.free) - len(t.lost) - t.background + t.holds + t.files.len()
}

// Select gathers a batch for Dispatch, as [selector.Selector.Select] does.
//
// It may use only the selector, the files and the System's workers. Meanwhile a goroutine
// that has borrowed the loop may call Pending, and an Entry's Write and Touch.
func (t *Table) Select(timeout time.Duration) (events int, err error) {
	if t.files.len() > 0 {
		return t.selectWithFiles(timeout)
	}
	return t.selector.Select(timeout)
}

// Turn returns a number that changes with each Dispatch, for limits that hold for a whole turn.
func (t *Table) Turn() uint64 { return t.turn }

// Dispatch hands the batch to its endpoints, and finished file operations to their owners.
func (t *Table) Dispatch() {
	t.turn++
	for c := t.selector.Next(); c != nil; c = t.selector.Next() {
		e := t.entries[c.Slot]
		if !c.More {
			e.inFlight &^= c.Op
			e.cancelled &^= c.Op
			t.inFlight--
		}
		if !e.closed {
			e.owner.Complete(c)
			continue
		}
		e.Touch() // L16: nobody wants this any more.
	}
	if t.files.len() > 0 {
		t.dispatchFiles()
	}
}

// Flush lets each touched endpoint start its operations, and releases the closed
// ones that have settled.
//
// Flushing runs callbacks, which may touch endpoints again. Those wait for the
// next call, or a handler could keep the loop here: see Pending.
func (t *Table) Flush() {
	if len(t.flushing) == 0 { // Otherwise runtime.Goexit cut the last pass short.
		t.touched, t.flushing = t.flushing, t.touched
	}
	for i, e := range t.flushing {
		if e == nil {
			continue
		}
		t.flushing[i], e.touched = nil, false
		switch {
		case !e.closed:
			e.owner.Flush()
		case e.inFlight == 0:
			t.release(e)
		}
	}
	t.flushing = t.flushing[:0]
}

// Pending reports whether Flush has work, in which case the loop must not wait.
func (t *Table) Pending() bool { return len(t.touched) > 0 }

// Counters returns the totals of all selectors that the table has had.
func (t *Table) Counters() selector.Counters {
	c := t.selector.Counters()
	c.Calls += t.retired.Calls
	c.Waits += t.retired.Waits
	c.Shortages += t.retired.Shortages
	return c
}

func (t *Table) release(e *Entry) {
	if t.entries[e.slot] == e {
		_ = t.System.Close(t.remove(e, e.owner.SoleOwner())) // Linux frees the descriptor whatever close returns.
		e.owner.Released(e.inFlight == 0)
	}
}

// remove frees e's slot. lastUse means that the socket is about to be closed for good.
func (t *Table) remove(e *Entry, lastUse bool) (fd int) {
	t.entries[e.slot] = nil
	if e.background {
		t.background--
	}
	if e.inFlight != 0 {
		t.lost = append(t.lost, e.slot)
	} else {
		t.free = append(t.free, e.slot)
		if !e.detached {
			t.detach(e.slot, lastUse)
		}
	}
	fd, e.fd = e.FD(), -1
	return fd
}

func (t *Table) detach(slot selector.Slot, lastUse bool) {
	if f, ok := t.selector.(selector.Forgetter); ok && lastUse {
		f.Forget(slot)
	} else {
		t.selector.Detach(slot)
	}
}

// Visit calls visit with the open endpoints in up to limit slots, starting at slot from.
// It returns the slot to go on with, or false at the table's end. An endpoint keeps its slot,
// so a walk may be spread over several turns.
func (t *Table) Visit(from, limit int, visit func(Endpoint)) (next int, more bool) {
	for next = from; next < len(t.entries) && next-from < limit; next++ {
		if e := t.entries[next]; e != nil && !e.closed {
			visit(e.owner)
		}
	}
	return next, next < len(t.entries)
}

// each visits the entries, allowing for visit to add and release some.
func (t *Table) each(visit func(*Entry)) {
	for slot := 0; slot < len(t.entries); slot++ {
		if e := t.entries[slot]; e != nil {
			visit(e)
		}
	}
}
