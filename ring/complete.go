//go:build linux && (amd64 || arm64)

package ring

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/selector"
)

func (s *ringSelector) Next() *selector.Completion {
	for s.reclaim(); s.ring.Ready() > 0; s.reclaim() {
		if s.translate(s.ring.Reap()) {
			return &s.current
		}
	}
	n := len(s.localResults)
	if n == 0 {
		return nil
	}
	o := s.localResults[n-1]
	s.localResults = s.localResults[:n-1]
	s.current = selector.Completion{Slot: o.slot(), Op: o.op(), N: int(o.ready)}
	s.finish(&s.sockets[o.slot()], o.errno)
	return &s.current
}

// translate turns a CQE into s.current, or returns false if it stays below the seam.
func (s *ringSelector) translate(cqe uring.CQE) bool {
	t := token(cqe.UserData)
	switch t {
	case wakeToken:
		s.wakeCompleted(cqe)
		return false
	case epollToken:
		s.epollCompleted(cqe)
		return false
	}
	slot, op := t.slot(), t.op()
	if t&fileFlag != 0 {
		s.files.completed(slot, cqe)
		return false
	}
	sock := &s.sockets[slot]
	if t&cancelFlag != 0 {
		// It found nothing to cancel. Usually the target has ended, but a multishot
		// request can be missed while it is running.
		if (sock.cancelling|sock.pollFired)&op != 0 && !sock.indirect() && (op != selector.Receive || !sock.queued) {
			s.cancel(newToken(slot, op))
		}
		return false
	}

	s.current = selector.Completion{Slot: slot, Op: op}
	switch {
	case op == selector.Receive:
		return s.receiveCompleted(slot, sock, cqe)
	case sock.pollArmed&op != 0:
		return s.pollCompleted(slot, sock, op, cqe)
	}
	return s.sendCompleted(slot, sock, cqe)
}

// finish makes s.current the final completion of its operation.
func (s *ringSelector) finish(sock *socket, errno unix.Errno) {
	op := s.current.Op
	s.current.Errno = errno
	sock.inFlight &^= op
	sock.cancelling &^= op
	sock.pollArmed &^= op
	sock.pollFired &^= op
	if op != selector.Send {
		return
	}
	sock.sending = nil
	if v := sock.vector; v != nil {
		v.Clear()
		sock.vector = nil
		if len(s.vectors) < spareVectors {
			s.vectors = append(s.vectors, v)
		}
	}
}

func (s *ringSelector) sendCompleted(slot selector.Slot, sock *socket, cqe uring.CQE) bool {
	errno := cqe.Errno()
	if errno == unix.EAGAIN {
		if sock.cancelling&selector.Send == 0 {
			s.armPoll(slot, sock, selector.Send)
			return false
		}
		errno = unix.ECANCELED
	}
	if errno == 0 {
		s.current.N = int(cqe.Result)
		sock.clearResetCheck()
	}
	s.finish(sock, errno)
	return true
}

func (s *ringSelector) wakeCompleted(cqe uring.CQE) {
	switch {
	case cqe.More():
	case cqe.Result < 0 && cqe.Errno() != unix.ECANCELED:
		s.pollErr = os.NewSyscallError("io_uring poll of the wakeup eventfd", cqe.Errno())
	default:
		s.armWakePoll()
	}
}
