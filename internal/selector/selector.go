// Package selector is the seam between a loop and the kernel.
//
// A [Selector] takes operations and returns completions. A [System] makes the
// calls that finish at once. Nothing above the seam makes a system call on a
// descriptor or asks which back end it is on, so the simulator can stand in for
// both. A descriptor is any int that the System has given out, and need not be the
// kernel's. The suite in package conformance checks this contract.
//
// # Operations
//
// A descriptor is attached to a [Slot], and has at most one operation of each
// [Op] in flight. Every operation ends with exactly one final completion, the
// one whose More is false. Until then the slot, the descriptor and any bytes
// given to Send must stay as they are. A slot is therefore never reused while a
// completion can still name it, and needs no generation.
//
// Re-arming, empty buffer pools, full submission queues and completion overflow
// never show above the seam.
//
// Operations on files have no slots, and rules of their own: see [Disk].
//
// # Not promised
//
//   - When an operation starts: during the call, or in the next Select.
//   - Any order among completions, except those of one operation.
//   - That Cancel wins. Results may still arrive before the final completion,
//     and that one may report success.
//   - How a stream is cut into pieces, or that a Send takes all it was given.
package selector

import (
	"errors"
	"syscall"
	"time"
)

// Selector is a loop's ring or epoll instance. All of its methods belong to the
// thread that made it.
type Selector interface {
	// Attach binds a non-blocking descriptor to a free slot.
	Attach(s Slot, fd int, kind Kind) error
	// Detach frees a slot that has nothing in flight. The caller may then close
	// the descriptor.
	Detach(s Slot)

	// Receive yields a completion for each piece of the stream. Its final one
	// carries no data, and no error if the peer ended the stream.
	Receive(s Slot)
	// Send waits until the socket takes at least one byte of bufs, of which
	// there are 1 to MaxVector, none empty. It keeps the bytes, not bufs itself.
	Send(s Slot, bufs [][]byte)
	// Poll completes once, when the descriptor is ready for any of want or has
	// failed. It is level-triggered: readiness that is already there counts.
	Poll(s Slot, want Events)
	// Cancel hastens the final completion of an operation in flight, which then
	// carries ECANCELED unless the operation finished first.
	Cancel(s Slot, op Op)

	// OfferFile starts op, unless it would cost less, or hold the loop up less, on one of
	// the workers of [Disk]. The result EAGAIN means that a worker must do it after all.
	OfferFile(op *FileOp) (taken bool)
	// NextFile returns a finished file operation, or nil. Select counts these as events, and
	// they are all here once Next has returned nil. After Close it returns the rest, as
	// Lost or with EAGAIN.
	NextFile() *FileOp

	// Select starts the operations given so far and gathers a batch for Next.
	// If there is none it waits for one, for System.Wake, or for the timeout,
	// which may be zero or Forever.
	//
	// It returns a count of events, wakeups aside. That is zero only if Next
	// has nothing, but Next may yield more or fewer. A signal that cuts the
	// wait short gives ErrInterrupted; any other error means the selector is
	// broken.
	Select(timeout time.Duration) (events int, err error)
	// Next returns the next completion of the batch, or nil at its end. The
	// completion and its Data are lent until the following Next or Select.
	//
	// A batch is bounded, and so is each descriptor's part of it, apart from
	// the completions of operations started while it is read. Whatever is left
	// unread is part of the next batch, and keeps Select from waiting.
	Next() *Completion

	// DirectFrom returns the size from which System.Write of the caller's bytes
	// costs less than copying them for a Send.
	DirectFrom() int
	// Counters returns totals since the selector was made.
	Counters() Counters
	// Close releases the selector. Attached descriptors stay open.
	Close() error
}

// Forgetter is a Selector that can leave part of a Detach to the closing of the descriptor.
type Forgetter interface {
	// Forget is Detach for a descriptor that is closed next, and has no known duplicate.
	// An unknown one, as in a child process that has yet to exec, may cost time but
	// causes no completion.
	Forget(s Slot)
}

// Forever is the timeout of a Select that only I/O or a wakeup can end.
const Forever time.Duration = -1

// MaxVector is the most buffers that one Send or Write takes.
const MaxVector = 64

// ErrInterrupted tells that a signal ended a wait early. Nothing is wrong.
var ErrInterrupted = errors.New("wait interrupted by a signal")

// Slot names an attached descriptor. The caller picks slots and keeps them
// dense, since selectors index tables by them.
type Slot uint32

// Reach extends a table until slot is in it. It doubles, since the garbage from
// growing in small steps would be a third of an idle connection's memory.
func Reach[T any](table []T, slot Slot) []T {
	n := max(int(slot)+1, len(table))
	if n > cap(table) {
		table = append(make([]T, 0, max(n, 2*cap(table))), table...)
	}
	return table[:n]
}

// Kind tells a selector what a descriptor will be used for.
type Kind uint8

// The kinds of descriptor. Any kind may be polled. A Listener or a Polled one is
// closed by the time that its process has exited, even with a Poll in flight.
const (
	TCP      Kind = iota // Receive and Send.
	Unix                 // Receive and Send, on a Unix stream socket.
	Listener             // Poll, ahead of System.Accept.
	Polled               // Poll alone.
)

// Op is a kind of operation, or a set of them.
type Op uint8

// The operations, named for the Selector methods that start them.
const (
	Receive Op = 1 << iota
	Send
	Poll
)

// Events is a set of readiness conditions, with the values of poll(2).
type Events uint16

// The conditions. A descriptor that has failed or hung up is ready for
// everything that was asked, and the next call on it gives the error.
const (
	Readable Events = 0x1
	Writable Events = 0x4
	Failed   Events = 0x8 // Nothing but that. A stream that has ended both ways has hung up.

	HangUp Events = 0x10 // Only in the result of System.Ready.
)

// Completion is one result of an operation.
type Completion struct {
	Data  []byte        // Receive: the bytes, never empty while More is set.
	N     int           // Send: the bytes taken. Poll: the Events.
	Errno syscall.Errno // Why the operation ended, or zero. With it there is no result.
	Slot  Slot
	Op    Op
	More  bool // The operation goes on. The final completion of Receive has no result.
}

// Counters tell how hard a selector has worked.
type Counters struct {
	Calls     uint64 // System calls made to start, wait for and carry out operations.
	Waits     uint64 // Selects that found nothing to return, and so let the thread sleep.
	Shortages uint64 // Receives that had to wait for a buffer.
}
