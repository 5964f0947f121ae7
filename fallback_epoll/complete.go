//go:build linux && (amd64 || arm64)

package epoll

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
)

// burst is how many sockets are read before their handlers run and their answers
// are sent. Each kind of work then finds its code in the cache, and the sockets
// are still there too.
const burst = 64

// batchBytes is how much input ends a batch, and leaves the other sockets to the next. A
// flood on thousands of them could otherwise fill memory within one turn (C37).
const batchBytes = 1 << 20

// A descriptor's quota in one batch (C6), counted in calls. A read that fills the
// buffer takes all of it.
const (
	callQuota = 64
	readCost  = 16
)

func (s *epollSelector) Next() *selector.Completion {
	if race.Enabled && s.taken > 0 {
		race.Poison(s.results[s.taken-1].Data)
	}
	if s.taken == len(s.results) {
		s.results, s.taken = s.results[:0], 0
		s.sendAll()
		s.runBurst()
		if len(s.results) == 0 {
			return nil
		}
	}
	s.taken++
	return &s.results[s.taken-1]
}

// runBurst makes one burst of the calls that the batch's descriptors are ready for.
// Large messages end it early, so that each read has nearly all of the buffer.
func (s *epollSelector) runBurst() {
	if s.received >= batchBytes {
		return
	}
	free, least := s.buffer, len(s.buffer)-len(s.buffer)/16
	for limit := len(s.results) + burst; s.cursor < len(s.batch) && len(s.results) < limit && len(free) >= least; {
		slot := s.batch[s.cursor]
		sock := &s.sockets[slot]
		due := sock.waiting & sock.ready
		if due == 0 || s.quotaUsed >= callQuota {
			s.cursor++
			s.quotaUsed, sock.queued = 0, false
			s.schedule(slot, sock)
			continue
		}
		s.quotaUsed++
		if due != selector.Receive {
			s.attempt(slot, sock, due)
			continue
		}
		// The call is written out here: after a system call the CPU mispredicts each function return.
		s.counters.Calls++
		n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(sock.fd),
			uintptr(unsafe.Pointer(&free[0])), uintptr(len(free)), unix.MSG_DONTWAIT, 0, 0)
		if errno != 0 || n == 0 {
			s.complete(slot, selector.Receive, 0, errno)
			continue
		}
		s.results = append(s.results, selector.Completion{Slot: slot, Op: selector.Receive, Data: free[:n:n], More: true})
		free = free[n:]
		s.received += int(n)
		switch {
		case len(free) == 0:
			s.quotaUsed = callQuota
		case sock.readToEAGAIN:
			s.quotaUsed += readCost
		default: // A short read emptied the socket, and more data will be a new edge.
			sock.ready &^= selector.Receive
		}
	}
}

// attempt makes the call for one of the due operations, other than Receive.
// Output comes first: it frees memory, and a flood of input cannot hold it up.
func (s *epollSelector) attempt(slot selector.Slot, sock *socket, due selector.Op) {
	switch {
	case due&selector.Poll != 0:
		s.complete(slot, selector.Poll, int(sock.pollSeen), 0)
	case due&selector.Send != 0:
		s.counters.Calls++
		n, errno := s.vector.Send(int(sock.fd), s.blocked[slot])
		s.complete(slot, selector.Send, n, errno)
		if errno != unix.EAGAIN {
			delete(s.blocked, slot)
		}
	}
}

// complete gives an operation its final completion, or after EAGAIN leaves it to
// wait for the next edge.
func (s *epollSelector) complete(slot selector.Slot, op selector.Op, n int, errno unix.Errno) {
	if sock := &s.sockets[slot]; errno == unix.EAGAIN {
		sock.ready &^= op
	} else {
		sock.waiting &^= op
		s.results = append(s.results, selector.Completion{Slot: slot, Op: op, N: n, Errno: errno})
	}
}
