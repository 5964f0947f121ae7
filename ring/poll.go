//go:build linux && (amd64 || arm64)

package ring

import (
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/selector"
)

// Every io_uring poll also ends on POLLRDHUP, asked for or not, and that stays
// set once a peer has half-closed. A Poll for room would spin on it, and a send
// left to wait in the kernel would retry until it was given a worker thread to
// block. So sends never wait there, and a poll that ends without a wanted event
// is armed again as a multishot one, which fires only on a change.

// armPoll polls on behalf of a Poll, or of a Send that found no room.
func (s *ringSelector) armPoll(slot selector.Slot, sock *socket, op selector.Op) {
	sock.pollArmed |= op
	s.prepare().Poll(uint64(newToken(slot, op)), sock.fd, uint32(sock.wants(op)))
}

func (sock *socket) wants(op selector.Op) selector.Events {
	if op == selector.Send {
		return selector.Writable
	}
	return sock.pollEvents
}

// pollCompleted handles a CQE of armPoll's request, and reports whether it made
// s.current final.
func (s *ringSelector) pollCompleted(slot selector.Slot, sock *socket, op selector.Op, cqe uring.CQE) bool {
	if ready := readiness(cqe.Result, sock.wants(op)); ready != 0 && sock.pollFired&op == 0 {
		sock.pollFired |= op
		if op == selector.Poll {
			sock.pollEvents = ready
		}
		if cqe.More() {
			s.cancel(newToken(slot, op))
		}
	}
	if cqe.More() {
		return false
	}

	fired := sock.pollFired&op != 0
	sock.pollFired &^= op
	switch {
	case fired && op == selector.Poll:
		s.current.N = int(sock.pollEvents)
		s.finish(sock, 0)
	case sock.cancelling&op != 0:
		s.finish(sock, unix.ECANCELED)
	case fired:
		sock.pollArmed &^= op
		s.send(slot, sock)
		return false
	case cqe.Result < 0:
		s.finish(sock, cqe.Errno())
	default:
		s.prepare().PollMultishot(uint64(newToken(slot, op)), sock.fd, uint32(sock.wants(op)))
		return false
	}
	return true
}

// readiness reads the result of a poll, which is negative for an error.
func readiness(result int32, want selector.Events) selector.Events {
	switch {
	case result < 0:
		return 0
	case result&(unix.POLLERR|unix.POLLHUP) != 0:
		return want
	}
	return selector.Events(result) & want
}
