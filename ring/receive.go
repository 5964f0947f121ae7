//go:build linux && (amd64 || arm64)

package ring

import (
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/uring"
	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
)

// class picks a pool, and a way to receive.
//
// A connection starts with a multishot receive on the ordinary buffers, which
// costs least for each message but has no quota: one flood can take every
// buffer. So a connection that fills a buffer moves to single receives on the
// bulk ones, one a turn (C6), and moves back after leaveBulkAfter small receives.
type class uint8

const (
	ordinary class = iota
	bulk
)

// leaveBulkAfter is how many small receives in a row move a connection off the bulk
// buffers. Moving costs a cancellation, so mixed traffic should not do it often.
const leaveBulkAfter = 16

// loan is the buffer behind the completion that Next last returned.
type loan struct {
	from *pool
	id   uint16
}

func (s *ringSelector) Receive(slot selector.Slot) {
	s.enqueue(slot, s.start(slot, selector.Receive))
}

func (s *ringSelector) enqueue(slot selector.Slot, sock *socket) {
	sock.queued, sock.class = true, ordinary
	if sock.bulk > 0 {
		sock.class = bulk
	}
	p := &s.pools[sock.class]
	p.queue = append(p.queue, slot)
	p.receives++
}

// armReceives arms the front of each queue, and reports whether any are left.
//
// The kernel starts new requests before it resumes old ones, so letting no more
// of them try than there are buffers serves the queue in order, however short
// the supply. A receive that waits for input first escapes that count, and in a crowd
// most would wake to find no buffer and need a second request. So then none does.
func (s *ringSelector) armReceives() (more bool) {
	for i := range s.pools {
		p := &s.pools[i]
		armed, buffers := 0, p.refill()
		for crowded := len(p.queue) > buffers; buffers > 0 && armed < len(p.queue); armed++ {
			if s.armReceive(p.queue[armed], p.buffers, crowded) {
				buffers--
			}
		}
		p.queue = p.queue[:copy(p.queue, p.queue[armed:])]
		more = more || len(p.queue) > 0
	}
	return more
}

// armReceive prepares a queued receive, and reports whether it will take a buffer as
// soon as it is submitted.
func (s *ringSelector) armReceive(slot selector.Slot, buffers *uring.BufferRing, crowded bool) (eager bool) {
	sock := &s.sockets[slot]
	sock.queued = false
	if sock.cancelling&selector.Receive != 0 {
		s.pools[sock.class].receives--
		s.localResults = append(s.localResults, localResult{token: newToken(slot, selector.Receive), errno: unix.ECANCELED})
		return false
	}
	var mode uring.RecvMode
	switch {
	case sock.kind == selector.Unix: // Multishot can miss an EOF that closely follows data (axboe/liburing#1549).
	case sock.class == ordinary:
		mode = uring.Multishot
	case !sock.nonempty && !crowded:
		mode = uring.PollFirst
	}
	s.prepare().Recv(uint64(newToken(slot, selector.Receive)), sock.fd, buffers, mode)
	return mode != uring.PollFirst
}

// receiveCompleted turns a receive's CQE into s.current, or returns false if it
// stays below the seam.
func (s *ringSelector) receiveCompleted(slot selector.Slot, sock *socket, cqe uring.CQE) bool {
	p := &s.pools[sock.class]
	if id, ok := cqe.Buffer(); ok {
		s.lent = loan{p, id}
	}
	if cqe.More() {
		s.markForResetCheck(slot, sock)
	} else {
		sock.clearResetCheck()
		p.receives--
	}
	switch errno := cqe.Errno(); {
	case cqe.Result > 0:
		s.current.Data, s.current.More = s.lent.from.lend(s.lent.id, int(cqe.Result)), true
		s.classify(slot, sock, cqe)
	case errno == unix.ENOBUFS:
		s.counters.Shortages++
		sock.nonempty = true
	case errno != unix.ECANCELED: // ECANCELED is queued again: armReceive reports it if Cancel was called.
		s.finish(sock, errno)
		return true
	}
	if !cqe.More() {
		s.enqueue(slot, sock)
	}
	return s.current.More
}

func (s *ringSelector) classify(slot selector.Slot, sock *socket, cqe uring.CQE) {
	sock.nonempty = cqe.SocketNonempty()
	switch {
	case int(cqe.Result) >= s.pools[ordinary].buffers.Size():
		if sock.bulk == 0 && cqe.More() {
			s.cancel(newToken(slot, selector.Receive))
		}
		sock.bulk = leaveBulkAfter
	case sock.class == bulk:
		sock.bulk--
	}
}

// reclaim ends the loan, if there is one.
func (s *ringSelector) reclaim() {
	if s.lent.from != nil {
		race.Poison(s.current.Data)
		s.lent.from.takeBack(s.lent.id)
		s.lent.from = nil
	}
}
