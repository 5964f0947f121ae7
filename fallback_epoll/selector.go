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
	pollWanted    selector.Events
	pollSeen      selector.Events // Seen since Poll was called.
	kind          selector.Kind
	waiting       selector.Op // In flight, with no final result yet.
	ready         selector.Op // Worth a try. An edge comes only once, so this remembers it.
	readToEAGAIN  bool        // A short read does not prove the socket empty.
	queued        bool
	sendCancelled bool // Its send is cancelled, and gets no more than its first try.
}

// Every descriptor is registered once, for everything.
const interest = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLPRI | unix.EPOLLET

// Events carry a slot, or one of these.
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
		s.control(unix.EPOLL_CTL_ADD, wakeFD, unix.EPOLLIN|unix.EPOLLET, wakeTag),
		s.control(unix.EPOLL_CTL_ADD, timer.fd, unix.EPOLLIN|unix.EPOLLET, timerTag),
	); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *epollSelector) control(op, fd int, events uint32, tag int32) error {
	s.counters.Calls++
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(s.fd, op, fd, &unix.EpollEvent{Events: events, Fd: tag}))
}

func (s *epollSelector) Attach(slot selector.Slot, fd int, kind selector.Kind) error {
	if err := s.control(unix.EPOLL_CTL_ADD, fd, interest, int32(slot)); err != nil {
		return err
	}
	s.sockets = selector.Reach(s.sockets, slot)
	// A Unix socket ends a read early wherever the peer passed a descriptor.
	s.sockets[slot] = socket{fd: int32(fd), kind: kind, readToEAGAIN: kind == selector.Unix, queued: s.sockets[slot].queued}
	return nil
}

func (s *epollSelector) Detach(slot selector.Slot) {
	sock := &s.sockets[slot]
	// Closing is not enough: a registration lasts while any duplicate is open.
	_ = s.control(unix.EPOLL_CTL_DEL, int(sock.fd), 0, 0)
	*sock = socket{fd: -1, queued: sock.queued}
}

func (s *epollSelector) Receive(slot selector.Slot) { s.start(slot, selector.Receive) }

func (s *epollSelector) Poll(slot selector.Slot, want selector.Events) {
	sock := &s.sockets[slot]
	sock.pollWanted, sock.pollSeen = want, 0
	sock.ready &^= selector.Poll
	sock.waiting |= selector.Poll
	// Modifying a registration makes epoll report the present state as an edge.
	if errno, ok := errors.AsType[unix.Errno](s.control(unix.EPOLL_CTL_MOD, int(sock.fd), interest, int32(slot))); ok {
		s.complete(slot, selector.Poll, 0, errno)
	}
}

func (s *epollSelector) start(slot selector.Slot, op selector.Op) {
	sock := &s.sockets[slot]
	sock.waiting |= op
	s.schedule(slot, sock)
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
