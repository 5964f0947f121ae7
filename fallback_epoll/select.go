//go:build linux && (amd64 || arm64)

package epoll

import (
	"math"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

func (s *epollSelector) Select(timeout time.Duration) (events int, err error) {
	s.batch = s.batch[:copy(s.batch, s.batch[s.cursor:])]
	s.cursor, s.received, s.copied = 0, 0, 0
	if timeout == 0 || s.pending() > 0 {
		_, err = s.epollWait(false)
	} else {
		err = s.wait(timeout)
	}
	events = s.pending()
	s.batch, s.nextBatch = append(s.batch, s.nextBatch...), s.nextBatch[:0]
	return events, err
}

func (s *epollSelector) pending() int {
	return len(s.batch) + len(s.nextBatch) + len(s.results) - s.taken + len(s.outbox.sends) + s.files.Len()
}

// wait blocks until there is work, a wakeup or the timeout. It sleeps through
// edges that no operation waits for, and a timerfd left set from an earlier wait.
func (s *epollSelector) wait(timeout time.Duration) error {
	s.counters.Waits++
	var now, deadline time.Duration
	if timeout > 0 {
		now = system.Now()
		deadline = now + min(timeout, math.MaxInt64-now)
	}
	for {
		if timeout > 0 && !s.timer.firesBy(deadline) {
			s.counters.Calls++
			if err := s.timer.reset(now, deadline); err != nil {
				return err
			}
		}
		if woken, err := s.epollWait(true); woken || err != nil || s.pending() > 0 {
			return err
		}
		if timeout > 0 {
			now = system.Now()
			if now >= deadline {
				return nil
			}
		}
	}
}

// epollWait calls epoll_pwait once, and records the events.
func (s *epollSelector) epollWait(block bool) (woken bool, err error) {
	var (
		n     uintptr
		errno unix.Errno
	)
	s.counters.Calls++
	if block {
		const forever = ^uintptr(0)
		n, _, errno = syscall.Syscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.fd), uintptr(unsafe.Pointer(&s.events[0])), uintptr(len(s.events)), forever, 0, 0)
	} else {
		n, _, errno = syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.fd), uintptr(unsafe.Pointer(&s.events[0])), uintptr(len(s.events)), 0, 0, 0)
	}
	if errno == unix.EINTR {
		return false, selector.ErrInterrupted
	} else if errno != 0 {
		return false, os.NewSyscallError("epoll_pwait", errno)
	}
	for _, ev := range s.events[:n] {
		switch {
		case ev.Fd == wakeTag:
			woken = true
		case ev.Fd == timerTag:
			s.timer.set = false
		case uint16(ev.Pad) == s.sockets[ev.Fd].generation:
			s.markReady(selector.Slot(ev.Fd), ev.Events)
		}
	}
	return woken, nil
}

func (s *epollSelector) markReady(slot selector.Slot, events uint32) {
	sock := &s.sockets[slot]
	if sock.waiting&selector.Poll == 0 {
		s.leaveLevel(slot, sock)
	}
	if events&(unix.EPOLLERR|unix.EPOLLHUP) != 0 {
		events |= unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLERR // The next call gives the error.
	}
	// An end of stream can come in the same edge as data, and urgent data cuts a read short.
	if events&(unix.EPOLLRDHUP|unix.EPOLLPRI) != 0 {
		sock.readToEAGAIN = true
	}
	if events&(unix.EPOLLIN|unix.EPOLLRDHUP) != 0 {
		sock.ready |= selector.Receive
	}
	if events&unix.EPOLLOUT != 0 {
		sock.ready |= selector.Send
	}
	sock.pollSeen |= selector.Events(events) & sock.pollWanted
	if sock.pollSeen != 0 {
		sock.ready |= selector.Poll
	}
	s.schedule(slot, sock)
}
