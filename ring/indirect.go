//go:build linux && (amd64 || arm64)

package ring

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/selector"
)

// A request keeps its file open, and the ring of a process that has exited lives on
// for some milliseconds. A server that was restarted at once would find its port
// taken. An epoll instance keeps nothing open, so listeners, UDP sockets and watched
// descriptors wait in one, and the ring polls that.
//
// Registrations are level-triggered and outlast their Poll, so asking for the same
// again costs no system call.

// noInterest is the interest of a descriptor that nobody polls. EPOLLHUP cannot
// be masked, but EPOLLONESHOT makes it come only once.
const noInterest = unix.EPOLLONESHOT

func (sock *socket) indirect() bool {
	return sock.kind == selector.Listener || sock.kind == selector.Polled
}

func (s *ringSelector) openEpoll() (err error) {
	s.epollFD, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	s.armEpollPoll()
	return nil
}

func (s *ringSelector) armEpollPoll() {
	s.prepare().Poll(uint64(epollToken), int32(s.epollFD), unix.POLLIN)
}

func (s *ringSelector) control(op int, slot selector.Slot, interest uint32) error {
	s.counters.Calls++
	sock := &s.sockets[slot]
	err := unix.EpollCtl(s.epollFD, op, int(sock.fd), &unix.EpollEvent{Events: interest, Fd: int32(slot)})
	if err == nil {
		sock.interest = selector.Events(interest &^ noInterest)
	}
	return os.NewSyscallError("epoll_ctl", err)
}

func (s *ringSelector) pollIndirectly(slot selector.Slot, sock *socket) {
	if sock.interest == sock.pollEvents {
		return
	}
	if errno, ok := errors.AsType[unix.Errno](s.control(unix.EPOLL_CTL_MOD, slot, uint32(sock.pollEvents))); ok {
		s.finishIndirectPoll(slot, 0, errno)
	}
}

// finishIndirectPoll gives an indirect Poll its result, unless it has one.
func (s *ringSelector) finishIndirectPoll(slot selector.Slot, ready selector.Events, errno unix.Errno) {
	if sock := &s.sockets[slot]; sock.pollFired&selector.Poll == 0 {
		sock.pollFired |= selector.Poll
		s.localResults = append(s.localResults, localResult{newToken(slot, selector.Poll), ready, errno})
	}
}

// epollCompleted handles the CQE of armEpollPoll. Events that do not fit the batch
// make the next such poll complete at once.
func (s *ringSelector) epollCompleted(cqe uring.CQE) {
	if cqe.Result < 0 && cqe.Errno() != unix.ECANCELED {
		s.pollErr = os.NewSyscallError("io_uring poll of the epoll instance", cqe.Errno())
		return
	}
	s.armEpollPoll()

	var events [2 * batch]unix.EpollEvent
	s.counters.Calls++
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.epollFD), uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		s.pollErr = os.NewSyscallError("epoll_pwait", errno)
		return
	}
	for _, ev := range events[:n] {
		slot := selector.Slot(ev.Fd)
		if sock := &s.sockets[slot]; sock.inFlight&selector.Poll != 0 {
			s.finishIndirectPoll(slot, readiness(int32(ev.Events), sock.pollEvents), 0)
		} else if sock.interest != 0 {
			_ = s.control(unix.EPOLL_CTL_MOD, slot, noInterest) // If it fails, the next event tries again.
		}
	}
}
