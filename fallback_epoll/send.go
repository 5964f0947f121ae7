//go:build linux && (amd64 || arm64)

package epoll

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// outbox holds the sends that have yet to be tried, one for each slot at most.
type outbox struct {
	sends []send
	bufs  [][]byte // Those of each send, one after another.
}

type send struct {
	slot selector.Slot
	bufs uint32
}

func (s *epollSelector) Send(slot selector.Slot, bufs [][]byte) {
	s.sockets[slot].sendCancelled = false
	o := &s.outbox
	o.sends = append(o.sends, send{slot, uint32(len(bufs))})
	if len(bufs) == 1 {
		o.bufs = append(o.bufs, bufs[0]) // The usual case, without a call to memmove.
	} else {
		o.bufs = append(o.bufs, bufs...)
	}
}

// DirectFrom is low, as a send costs a system call either way.
func (*epollSelector) DirectFrom() int { return 8 << 10 }

func (s *epollSelector) cancelSend(slot selector.Slot, sock *socket) {
	sock.sendCancelled = true
	if sock.waiting&selector.Send != 0 {
		delete(s.blocked, slot)
		s.complete(slot, selector.Send, 0, unix.ECANCELED)
	}
}

// sendAll gives each send in the outbox its first try. One that finds no room
// waits for it, unless it has been cancelled.
func (s *epollSelector) sendAll() {
	o := &s.outbox
	rest := o.bufs
	for _, next := range o.sends {
		sock, bufs := &s.sockets[next.slot], rest[:next.bufs]
		rest = rest[next.bufs:]
		n, errno := s.vector.Send(int(sock.fd), bufs)
		switch {
		case errno != unix.EAGAIN:
		case sock.sendCancelled:
			errno = unix.ECANCELED
		default:
			s.blocked[next.slot] = slices.Clone(bufs)
			sock.waiting |= selector.Send
			s.watchRoom(next.slot, sock)
		}
		s.complete(next.slot, selector.Send, n, errno)
	}
	s.counters.Calls += uint64(len(o.sends))
	clear(o.bufs)
	o.sends, o.bufs = o.sends[:0], o.bufs[:0]
}
