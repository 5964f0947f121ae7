package portable

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// Go's poller cannot wait for failure alone, nor on Windows for room or for a connection to
// accept. Such a socket is checked again and again, at intervals that double up to a limit.
const (
	firstInterval       = 100 * time.Microsecond
	lastInterval        = 10 * time.Millisecond
	lastFailureInterval = 100 * time.Millisecond
)

// await sees to it that the socket's selector is told when any of want may hold. A socket has
// at most one goroutine for each event. Whatever ends that, the operations are tried again.
func (s *socket) await(want selector.Events) {
	if s.dial != nil { // Its goroutine tells.
		return
	}
	for ; want != 0; want &= want - 1 {
		event := want & -want
		if before := s.awaited.Or(uint32(event)); before&uint32(event) != 0 {
			continue
		}
		s.waiters.Go(func() {
			// A deadline is that of another call on the socket, and the poller still works.
			if err := s.waitInPoller(event); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				s.checkUntil(event)
			}
			s.awaited.And(^uint32(event))
			s.notify()
		})
	}
}

// notify has the socket's operations tried again. Any goroutine may call it.
func (s *socket) notify() {
	if a := s.attachment.Load(); a != nil && a.schedule() {
		signal(a.selector.news)
	}
}

func (s *socket) waitInPoller(event selector.Events) error {
	woken := false
	mayBeReady := func(fd uintptr) bool {
		// The poller reports only changes, so the present state needs a look of its own.
		done := woken || poll(handle(fd), event) != 0
		woken = true
		return done
	}
	switch {
	case event == selector.Writable:
		return s.raw.Write(mayBeReady)
	case event == selector.Failed:
		return syscall.EINVAL
	case s.queue != nil:
		raw, _ := s.queue.SyscallConn() // It fails only for nil.
		return raw.Read(mayBeReady)
	}
	return s.raw.Read(mayBeReady)
}

func (s *socket) checkUntil(event selector.Events) {
	limit := lastInterval
	if event == selector.Failed {
		limit = lastFailureInterval
	}
	for ready, interval := false, firstInterval; !ready; interval = min(2*interval, limit) {
		if event == selector.Failed && s.receiving.Load() {
			return
		}
		select {
		case <-s.closed:
			return
		case <-time.After(interval):
			_ = s.raw.Control(func(fd uintptr) { ready = poll(handle(fd), event) != 0 }) // It fails once closed.
		}
	}
}
