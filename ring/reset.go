//go:build linux && (amd64 || arm64)

package ring

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// Since Linux 6.5, a multishot receive that is woken for data and a reset together
// can deliver the data and never report the reset (seen on 6.12.43). Kernel commit
// a68ed2df7213 of March 2026, "io_uring/poll: fix multishot recv missing EOF on
// wakeup race", fixes the loss of a hang-up that comes with data, but no feature bit
// tells whether a kernel has it.
//
// So each multishot delivery marks its socket, and a successful send, which proves
// that there was no reset, clears the mark. Marked sockets are checked with poll(2)
// before a wait. The receive of one that has failed is cancelled and armed again,
// and then reports the error.

// resetCheck says whether a socket has to be checked for a lost reset.
type resetCheck uint8

const (
	checkUnlisted resetCheck = iota // Not in resetChecks.
	checkCleared                    // In resetChecks, but needs no check.
	checkMarked                     // In resetChecks, and needs one.
)

const (
	resetCheckEvery = 256 // Selects between checks, for a selector that never waits.
	resetCheckChunk = 64  // Sockets in one poll(2).
)

func (s *ringSelector) markForResetCheck(slot selector.Slot, sock *socket) {
	if sock.resetCheck == checkUnlisted {
		s.resetChecks = append(s.resetChecks, slot)
	}
	sock.resetCheck = checkMarked
}

func (sock *socket) clearResetCheck() { sock.resetCheck = min(sock.resetCheck, checkCleared) }

// checkForResets checks the marked sockets, and reports whether it cancelled a receive.
func (s *ringSelector) checkForResets() (cancelled bool) {
	marked := s.resetChecks[:0]
	for _, slot := range s.resetChecks {
		sock := &s.sockets[slot]
		if sock.resetCheck == checkMarked {
			marked = append(marked, slot)
		}
		sock.resetCheck = checkUnlisted
	}
	s.resetChecks = s.resetChecks[:0]

	for slots := range slices.Chunk(marked, resetCheckChunk) {
		var fds [resetCheckChunk]unix.PollFd // POLLERR and POLLHUP are reported even with no Events.
		for i, slot := range slots {
			fds[i].Fd = s.sockets[slot].fd
		}
		s.counters.Calls++
		errno := system.PollNow(fds[:len(slots)])
		for i, slot := range slots {
			if fds[i].Revents != 0 || errno != 0 { // Arming a healthy receive again does no harm.
				s.cancel(newToken(slot, selector.Receive))
				cancelled = true
			}
		}
	}
	return cancelled
}
