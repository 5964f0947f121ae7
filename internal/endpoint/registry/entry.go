package registry

import "github.com/ringloop/ringloop/internal/selector"

// Entry is an endpoint's place in a Table.
//
// Starting an operation that is in flight does nothing, nor does cancelling one
// that is not, so an endpoint's Flush can simply state what it wants. Starting
// one also does nothing during a rebuild, after which Flush is called again.
type Entry struct {
	table      *Table
	owner      Endpoint
	fd         int32
	slot       selector.Slot
	kind       selector.Kind
	inFlight   selector.Op
	cancelled  selector.Op
	touched    bool
	closed     bool
	detached   bool // From a selector that a rebuild replaced, and not on the new one.
	notified   bool // The owner has had its Shutdown call.
	background bool // See Unref.
}

func (e *Entry) entry() *Entry { return e } //nolint:unused // Endpoints embed it.

// SoleOwner implements [Endpoint], for those that do not keep track.
func (*Entry) SoleOwner() bool { return false }

// FD returns the descriptor, or -1 once it is released.
func (e *Entry) FD() int { return int(e.fd) }

// Kind returns the kind that the descriptor was added with.
func (e *Entry) Kind() selector.Kind { return e.kind }

// InFlight reports whether any of ops awaits its final completion.
func (e *Entry) InFlight(ops selector.Op) bool { return e.inFlight&ops != 0 }

// Closed reports whether Close has been called.
func (e *Entry) Closed() bool { return e.closed }

// Unref lets the loop shut down while the entry is still open, as it does with a timer
// pending. It lasts until the entry is released.
func (e *Entry) Unref() {
	if !e.background {
		e.background = true
		e.table.background++
	}
}

// Touch asks for a call of the owner's Flush before the loop next waits. It does
// nothing if the entry is not in a table.
func (e *Entry) Touch() {
	if !e.touched && e.table != nil && e.fd >= 0 {
		e.touched = true
		e.table.touched = append(e.table.touched, e)
	}
}

// Receive starts receiving.
func (e *Entry) Receive() {
	if e.start(selector.Receive) {
		e.table.selector.Receive(e.slot)
	}
}

// Send starts to send bufs.
func (e *Entry) Send(bufs [][]byte) {
	if e.start(selector.Send) {
		e.table.selector.Send(e.slot, bufs)
	}
}

// Poll starts to wait for any of want.
func (e *Entry) Poll(want selector.Events) {
	if e.start(selector.Poll) {
		e.table.selector.Poll(e.slot, want)
	}
}

// DirectFrom returns the size from which Write costs less than a copy and a Send.
func (e *Entry) DirectFrom() int { return e.table.selector.DirectFrom() }

// Write is [selector.System.Write], counted with the selector's calls.
func (e *Entry) Write(bufs [][]byte) (int, error) {
	e.table.retired.Calls++
	return e.table.System.Write(e.FD(), bufs)
}

func (e *Entry) start(op selector.Op) bool {
	if e.inFlight&op != 0 || e.closed || e.table.settling {
		return false
	}
	e.inFlight |= op
	e.table.inFlight++
	return true
}

// Cancel hastens the end of those of ops that are in flight.
func (e *Entry) Cancel(ops selector.Op) {
	for ops &= e.inFlight &^ e.cancelled; ops != 0; ops &= ops - 1 {
		op := ops & -ops
		e.cancelled |= op
		e.table.selector.Cancel(e.slot, op)
	}
}

// Close ends the registration: the owner gets no more calls but Released, which
// never comes inline. Closing a descriptor cancels nothing on io_uring, so it
// stays open until every operation has had its final completion.
func (e *Entry) Close() {
	if !e.closed {
		e.closed = true
		e.Cancel(e.inFlight)
		e.Touch()
	}
}

// Disown ends a registration that has nothing in flight, and hands its descriptor
// back open. The owner gets no more calls.
func (e *Entry) Disown() (fd int) {
	e.closed = true
	return e.table.remove(e, false)
}
