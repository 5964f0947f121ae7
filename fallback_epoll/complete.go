package epoll

import (
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/system"
)

// A descriptor's share of a batch (C6), counted in calls. A read that fills the
// buffer takes all of it.
const (
	fullShare = 64
	readCost  = 16
)

func (s *epollSelector) Next() *selector.Completion {
	race.Poison(s.current.Data)
	if n := len(s.results); n > 0 {
		s.current, s.results = s.results[n-1], s.results[:n-1]
		return &s.current
	}
	for {
		if s.outbox.due || s.cursor == len(s.batch) && s.outbox.len() > 0 {
			if s.trySend() {
				return &s.current
			}
			continue
		}
		if s.cursor == len(s.batch) {
			s.current.Data = nil
			return nil
		}
		slot := s.batch[s.cursor]
		sock := &s.sockets[slot]
		if due := sock.waiting & sock.ready; due != 0 && s.share < fullShare {
			if s.attempt(slot, sock, due) {
				return &s.current
			}
			continue
		}
		s.cursor++
		s.share, sock.queued = 0, false
		s.schedule(slot, sock)
	}
}

// attempt makes the call for one of the due operations and leaves the result in
// s.current. It returns false if the descriptor was not ready after all.
func (s *epollSelector) attempt(slot selector.Slot, sock *socket, due selector.Op) bool {
	c := &s.current
	*c = selector.Completion{Slot: slot}
	s.share++
	switch { // Output first: it frees memory, and a flood of input cannot hold it up.
	case due&selector.Poll != 0:
		c.Op, c.N = selector.Poll, int(sock.polled)
	case due&selector.Send != 0:
		s.counters.Calls++
		c.Op = selector.Send
		if c.N, c.Errno = s.vector.Send(int(sock.fd), s.blocked[slot]); c.Errno != unix.EAGAIN {
			delete(s.blocked, slot)
		}
	case due&selector.Receive != 0:
		s.receive(sock)
	default:
		s.counters.Calls++
		c.Op = selector.Accept
		c.N, c.Errno = system.Accept(int(sock.fd))
		c.More = c.Errno == 0
	}
	if c.Errno == unix.EAGAIN {
		sock.ready &^= c.Op
		return false
	}
	if !c.More {
		sock.waiting &^= c.Op
	}
	return true
}

func (s *epollSelector) receive(sock *socket) {
	s.counters.Calls++
	n, errno := system.Receive(int(sock.fd), s.buffer)
	s.current.Op, s.current.Errno = selector.Receive, errno
	if n == 0 {
		return
	}
	s.current.Data, s.current.More = s.buffer[:n:n], true
	switch {
	case n == len(s.buffer):
		s.share = fullShare
	case sock.drain:
		s.share += readCost
	default: // A short read emptied the socket, and more data will be a new edge.
		sock.ready &^= selector.Receive
	}
}
