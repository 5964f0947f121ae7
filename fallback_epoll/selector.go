//go:build linux && (amd64 || arm64)

package epoll

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// epollSelector implements [selector.Selector].
//
// Select only notes which descriptors are ready. Next makes the calls, a burst at
// a time.
type epollSelector struct {
	fd      int
	timer   timerFD
	events  []unix.EpollEvent
	sockets []socket // By slot.

	// A slot is in these two once at most: see socket.queued.
	batch     []selector.Slot // Has work in this batch, from cursor on.
	nextBatch []selector.Slot // Has work in the next one.
	cursor    int
	quotaUsed int // How much of callQuota the slot at the cursor has used.
	received  int // Bytes, in this batch.

	results []selector.Completion // A burst's worth, and at most one final one for each operation.
	taken   int                   // How many of them Next has returned.

	files  selector.FileQueue // Finished reads.
	copied int                // Of selector.MaxCopy, since the last Select.

	outbox   outbox
	blocked  map[selector.Slot][][]byte // Sends that wait for room.
	buffer   []byte
	vector   system.Vector
	counters selector.Counters
}

// socket is what the selector knows of an attached descriptor.
type socket struct {
	fd            int32
	generation    uint16 // Tells its events from those of the slot's earlier owners: see Forget.
	pollWanted    selector.Events
	pollSeen      selector.Events // Seen since Poll was called.
	trigger       trigger
	waiting       selector.Op // In flight, with no final result yet.
	ready         selector.Op // Worth a try. An edge comes only once, so this remembers it.
	readToEAGAIN  bool        // A short read does not prove the socket empty.
	queued        bool
	sendCancelled bool // Its send is cancelled, and gets no more than its first try.
}

// An event's Fd is a slot, with the generation in Pad, or else one of these.
const (
	wakeTag  = -1
	timerTag = -2
)

// New is for package reactor, which calls it on a loop's thread.
func New(o Options, wakeFD int) (selector.Selector, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	timer, err := newTimerFD()
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	s := &epollSelector{
		fd: fd, timer: timer, blocked: map[selector.Slot][][]byte{},
		events: make([]unix.EpollEvent, o.Events), buffer: make([]byte, o.BufferSize),
	}
	if err := errors.Join(
		s.control(unix.EPOLL_CTL_ADD, wakeFD, unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: wakeTag}),
		s.control(unix.EPOLL_CTL_ADD, timer.fd, unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: timerTag}),
	); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *epollSelector) control(op, fd int, event unix.EpollEvent) error {
	s.counters.Calls++
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(s.fd, op, fd, &event))
}

func (s *epollSelector) register(op int, slot selector.Slot) error {
	sock := &s.sockets[slot]
	return s.control(op, int(sock.fd), unix.EpollEvent{Events: sock.interest(), Fd: int32(slot), Pad: int32(sock.generation)})
}

func (s *epollSelector) Attach(slot selector.Slot, fd int, kind selector.Kind) error {
	s.sockets = selector.Reach(s.sockets, slot)
	sock := &s.sockets[slot]
	sock.fd, sock.trigger = int32(fd), firstTrigger(kind)
	sock.ready = selector.Receive             // A request often arrives with its connection.
	sock.readToEAGAIN = kind == selector.Unix // Its reads end early wherever the peer passed a descriptor.
	return s.register(unix.EPOLL_CTL_ADD, slot)
}

func (s *epollSelector) Detach(slot selector.Slot) {
	// Closing is not enough: a registration lasts while any duplicate is open.
	_ = s.control(unix.EPOLL_CTL_DEL, int(s.sockets[slot].fd), unix.EpollEvent{})
	s.Forget(slot)
}

// Forget implements [selector.Forgetter].
func (s *epollSelector) Forget(slot selector.Slot) {
	sock := &s.sockets[slot]
	*sock = socket{fd: -1, generation: sock.generation + 1, queued: sock.queued}
}

// Receive joins the present batch if it can, which saves a new connection a turn.
func (s *epollSelector) Receive(slot selector.Slot) {
	sock := &s.sockets[slot]
	sock.waiting |= selector.Receive
	if sock.ready&selector.Receive != 0 && !sock.queued {
		sock.queued = true
		s.batch = append(s.batch, slot)
	}
}

// schedule puts the slot in the next batch if it has work.
func (s *epollSelector) schedule(slot selector.Slot, sock *socket) {
	if sock.waiting&sock.ready != 0 && !sock.queued {
		sock.queued = true
		s.nextBatch = append(s.nextBatch, slot)
	}
}

func (s *epollSelector) Cancel(slot selector.Slot, op selector.Op) {
	switch sock := &s.sockets[slot]; {
	case op == selector.Send:
		s.cancelSend(slot, sock)
	case sock.waiting&op != 0:
		s.complete(slot, op, 0, unix.ECANCELED)
	}
}

func (s *epollSelector) Counters() selector.Counters { return s.counters }

func (s *epollSelector) Close() error { return errors.Join(unix.Close(s.fd), unix.Close(s.timer.fd)) }
