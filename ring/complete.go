package ring

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/uring"
)

func (s *ringSelector) Next() *selector.Completion {
	for s.reclaim(); s.ring.Ready() > 0; s.reclaim() {
		if s.translate(s.ring.Reap()) {
			return &s.current
		}
	}
	n := len(s.settled)
	if n == 0 {
		return nil
	}
	t := s.settled[n-1]
	s.settled = s.settled[:n-1]
	s.current = selector.Completion{Slot: t.slot(), Op: t.op()}
	s.finish(&s.sockets[t.slot()], unix.ECANCELED)
	return &s.current
}

// translate turns a CQE into s.current, or returns false if it stays below the seam.
func (s *ringSelector) translate(cqe uring.CQE) bool {
	t := token(cqe.UserData)
	if t == wakeToken {
		s.woken(cqe)
		return false
	}
	slot, op := t.slot(), t.op()
	sock := &s.sockets[slot]
	if t&cancelFlag != 0 {
		// It found nothing to cancel. Usually the target has ended, but a multishot
		// request can be missed while it is running.
		if sock.cancelling&op != 0 && (op != selector.Receive || !sock.queued) {
			s.cancel(newToken(slot, op))
		}
		return false
	}

	s.current = selector.Completion{Slot: slot, Op: op}
	switch op {
	case selector.Receive:
		return s.received(slot, sock, cqe)
	case selector.Send:
		s.sent(sock, cqe)
	case selector.Accept:
		s.accepted(slot, sock, cqe)
	case selector.Poll:
		s.polled(sock, cqe)
	}
	return true
}

// finish makes s.current the final completion of its operation.
func (s *ringSelector) finish(sock *socket, errno unix.Errno) {
	s.current.Errno = errno
	sock.inFlight &^= s.current.Op
	sock.cancelling &^= s.current.Op
}

func (s *ringSelector) sent(sock *socket, cqe uring.CQE) {
	sock.sending = nil
	if v := sock.vector; v != nil {
		v.Clear()
		if sock.vector = nil; len(s.vectors) < spareVectors {
			s.vectors = append(s.vectors, v)
		}
	}
	s.current.N = int(max(cqe.Result, 0))
	s.finish(sock, cqe.Errno())
}

func (s *ringSelector) accepted(slot selector.Slot, sock *socket, cqe uring.CQE) {
	if cqe.Result < 0 {
		s.finish(sock, cqe.Errno())
		return
	}
	s.current.N, s.current.More = int(cqe.Result), true
	switch {
	case cqe.More():
	case sock.cancelling&selector.Accept != 0:
		s.settled = append(s.settled, newToken(slot, selector.Accept))
	default: // A full completion queue ended the request.
		s.Accept(slot)
	}
}

func (s *ringSelector) polled(sock *socket, cqe uring.CQE) {
	if cqe.Result >= 0 {
		ready := selector.Events(cqe.Result) & sock.polling
		if ready == 0 || cqe.Result&(unix.POLLERR|unix.POLLHUP) != 0 {
			ready = sock.polling
		}
		s.current.N = int(ready)
	}
	s.finish(sock, cqe.Errno())
}

func (s *ringSelector) woken(cqe uring.CQE) {
	switch {
	case cqe.More():
	case cqe.Result < 0 && cqe.Errno() != unix.ECANCELED:
		s.deaf = os.NewSyscallError("io_uring poll of the wakeup eventfd", cqe.Errno())
	default:
		s.watchWakeups()
	}
}
