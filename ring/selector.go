//go:build linux && (amd64 || arm64)

package ring

import (
	"errors"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/selector"
)

// ringSelector implements [selector.Selector].
type ringSelector struct {
	ring    *uring.Ring
	sockets []socket // By slot.
	pools   [2]pool  // By class.
	wakeFD  int32
	epollFD int   // See indirect.go.
	pollErr error // Why wakeups, or the events of epollFD, no longer arrive.

	// overflow waits for room in the submission queue. Each operation in flight
	// accounts for one SQE at most, and its cancellation for another.
	overflow     []uring.SQE
	sends        int              // Sends prepared since the last Select.
	sendBytes    int              // Their total size.
	localResults []localResult    // Of operations that ended without a CQE.
	vectors      []*system.Vector // Spare, up to spareVectors.

	files files

	resetChecks []selector.Slot // Each slot once at most: see socket.resetCheck.
	selects     uint

	current  selector.Completion
	lent     loan
	counters selector.Counters
}

// localResult is the final result of an operation that has no CQE.
type localResult struct {
	token
	ready selector.Events
	errno unix.Errno
}

// socket is what the selector knows of an attached descriptor.
type socket struct {
	// The bytes of a plain send, or those of a vectored one. A slice would make every socket 16 bytes larger.
	sending    *byte
	vector     *system.Vector
	sendingLen uint32

	fd         int32
	pollEvents selector.Events
	interest   selector.Events // Of its registration with epollFD.
	kind       selector.Kind
	inFlight   selector.Op
	cancelling selector.Op
	pollArmed  selector.Op // Waiting in the kernel as a poll request.
	pollFired  selector.Op // That poll has fired, and is being cancelled.
	class      class       // Of the receive in flight.
	bulk       uint8       // How many more small receives before the ordinary buffers will do.
	nonempty   bool        // The last receive left data behind.
	queued     bool        // The receive is in a pool's queue, not in the kernel.
	resetCheck resetCheck
}

const spareVectors = 256

// New is for package reactor, which calls it on a loop's locked thread.
func New(o Options, wakeFD int) (selector.Selector, error) {
	s, err := open(o, wakeFD)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func open(o Options, wakeFD int) (_ *ringSelector, err error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	s := &ringSelector{wakeFD: int32(wakeFD), epollFD: -1}
	s.ring, err = uring.New(o.SubmissionQueue, o.CompletionQueue)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.pools[ordinary].open(s.ring, ordinary, o.Buffers, o.BufferSize); err != nil {
		return nil, err
	}
	if err := s.pools[bulk].open(s.ring, bulk, o.BulkBuffers, o.BulkBufferSize); err != nil {
		return nil, err
	}
	if err := s.openEpoll(); err != nil {
		return nil, err
	}
	s.armWakePoll()
	return s, s.enter(0, 0) // A seccomp filter may allow io_uring_setup and refuse io_uring_enter.
}

func (s *ringSelector) armWakePoll() {
	s.prepare().PollMultishot(uint64(wakeToken), s.wakeFD, unix.POLLIN)
}

func (s *ringSelector) Attach(slot selector.Slot, fd int, kind selector.Kind) error {
	s.sockets = selector.Reach(s.sockets, slot)
	s.sockets[slot] = socket{fd: int32(fd), kind: kind, resetCheck: s.sockets[slot].resetCheck}
	if s.sockets[slot].indirect() {
		return s.control(unix.EPOLL_CTL_ADD, slot, noInterest)
	}
	return nil
}

func (s *ringSelector) Detach(slot selector.Slot) {
	if s.sockets[slot].indirect() {
		// Closing is not enough: a registration lasts while any duplicate is open.
		_ = s.control(unix.EPOLL_CTL_DEL, slot, 0)
	}
	s.sockets[slot] = socket{fd: -1, resetCheck: s.sockets[slot].resetCheck}
}

func (s *ringSelector) Send(slot selector.Slot, bufs [][]byte) {
	sock := s.start(slot, selector.Send)
	if len(bufs) == 1 {
		sock.sending, sock.sendingLen = &bufs[0][0], uint32(min(len(bufs[0]), math.MaxUint32))
	} else {
		if n := len(s.vectors); n > 0 {
			sock.vector, s.vectors = s.vectors[n-1], s.vectors[:n-1]
		} else {
			sock.vector = new(system.Vector)
		}
		sock.vector.Set(bufs)
	}
	s.send(slot, sock)
}

func (s *ringSelector) send(slot selector.Slot, sock *socket) {
	s.sends++
	if t := uint64(newToken(slot, selector.Send)); sock.vector == nil {
		s.sendBytes += int(sock.sendingLen)
		s.prepare().Send(t, sock.fd, unsafe.Slice(sock.sending, sock.sendingLen))
	} else {
		s.sendBytes += sock.vector.Len()
		s.prepare().Sendmsg(t, sock.fd, sock.vector.Header())
	}
}

// DirectFrom is high, as a Send shares its system call with the whole turn.
func (*ringSelector) DirectFrom() int { return 32 << 10 }

func (s *ringSelector) Poll(slot selector.Slot, want selector.Events) {
	sock := s.start(slot, selector.Poll)
	sock.pollEvents = want
	if sock.indirect() {
		s.pollIndirectly(slot, sock)
	} else {
		s.armPoll(slot, sock, selector.Poll)
	}
}

func (s *ringSelector) start(slot selector.Slot, op selector.Op) *socket {
	sock := &s.sockets[slot]
	sock.inFlight |= op
	return sock
}

func (s *ringSelector) Cancel(slot selector.Slot, op selector.Op) {
	sock := &s.sockets[slot]
	if sock.inFlight&op == 0 {
		return
	}
	sock.cancelling |= op
	if sock.indirect() {
		s.finishIndirectPoll(slot, 0, unix.ECANCELED)
	} else if op != selector.Receive || !sock.queued {
		s.cancel(newToken(slot, op))
	}
}

// cancel asks the kernel to cancel target. It cannot hit a later operation with the
// same token: that SQE would be behind this one, and the kernel runs cancellations
// as it reads them.
func (s *ringSelector) cancel(target token) {
	s.prepare().Cancel(uint64(target|cancelFlag), uint64(target))
}

// prepare returns an SQE to fill at once. Requests reach the kernel in this order.
func (s *ringSelector) prepare() *uring.SQE {
	if len(s.overflow) == 0 {
		if sqe := s.ring.Prepare(); sqe != nil {
			return sqe
		}
	}
	s.overflow = append(s.overflow, uring.SQE{})
	return &s.overflow[len(s.overflow)-1]
}

func (s *ringSelector) Counters() selector.Counters { return s.counters }

func (s *ringSelector) Close() error {
	s.abandonFiles()
	err := s.ring.Close()
	if s.epollFD >= 0 {
		err = errors.Join(err, unix.Close(s.epollFD))
	}
	if slices.ContainsFunc(s.sockets, func(sock socket) bool { return sock.inFlight&selector.Receive != 0 }) {
		return err // The kernel may still write to the buffers, so leak them rather than unmap them.
	}
	for _, p := range s.pools {
		if p.buffers != nil {
			err = errors.Join(err, p.buffers.Release())
		}
	}
	return err
}
