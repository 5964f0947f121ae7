package epoll

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// burst is how many sends are made in a row. The kernel's code for sending then
// stays in the cache, and so do the sockets, which were read a moment ago.
const burst = 16

// outbox holds the sends that have yet to be tried, one for each slot at most.
type outbox struct {
	sends []send
	bufs  [][]byte // Backs the bufs of each send.
	next  int
	due   bool // They all go before anything more is read.
}

type send struct {
	slot selector.Slot
	bufs [][]byte
}

func (o *outbox) len() int { return len(o.sends) - o.next }

func (o *outbox) push(slot selector.Slot, bufs [][]byte) {
	start := len(o.bufs)
	for _, p := range bufs { // There is nearly always one, for which a copy is slower.
		o.bufs = append(o.bufs, p)
	}
	o.sends = append(o.sends, send{slot, o.bufs[start:]})
	o.due = o.due || o.len() >= burst
}

// advance drops the first send.
func (o *outbox) advance() {
	if o.next++; o.next == len(o.sends) {
		clear(o.sends)
		clear(o.bufs)
		*o = outbox{sends: o.sends[:0], bufs: o.bufs[:0]}
	}
}

func (s *epollSelector) Send(slot selector.Slot, bufs [][]byte) {
	s.sockets[slot].abandoned = false
	s.outbox.push(slot, bufs)
}

func (s *epollSelector) cancelSend(slot selector.Slot, sock *socket) {
	sock.abandoned = true
	if sock.waiting&selector.Send != 0 {
		delete(s.blocked, slot)
		s.end(slot, selector.Send, unix.ECANCELED)
	}
}

// trySend tries the first send of the outbox, and reports whether s.current is
// its result. Otherwise it now waits for room.
func (s *epollSelector) trySend() bool {
	first := s.outbox.sends[s.outbox.next]
	sock := &s.sockets[first.slot]
	s.counters.Calls++
	n, errno := s.vector.Send(int(sock.fd), first.bufs)
	switch {
	case errno != unix.EAGAIN:
	case sock.abandoned:
		errno = unix.ECANCELED
	default:
		s.blocked[first.slot] = slices.Clone(first.bufs)
		sock.waiting |= selector.Send
		sock.ready &^= selector.Send
	}
	s.outbox.advance()
	s.current = selector.Completion{Slot: first.slot, Op: selector.Send, N: n, Errno: errno}
	return errno != unix.EAGAIN
}
