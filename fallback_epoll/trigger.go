//go:build linux && (amd64 || arm64)

package epoll

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// trigger is how a descriptor is registered.
//
// A Poll counts readiness that is already there, and modifying a registration makes epoll
// report that as an edge. A listener would need such a call for each connection. So a descriptor
// that is only ever polled turns level-triggered, and polling it again for the same costs nothing.
type trigger uint8

const (
	inputEdges trigger = iota // A stream that has always had room, an edge of which would end a wait for nothing.
	allEdges                  // Any other stream.
	edgeForNow                // One that is only polled, until its next Poll.
	level                     // The same, for pollWanted.
)

func firstTrigger(kind selector.Kind) trigger {
	if kind == selector.Listener || kind == selector.Polled {
		return edgeForNow
	}
	return inputEdges
}

func (sock *socket) interest() uint32 {
	const input = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLPRI | unix.EPOLLET
	switch sock.trigger {
	case level:
		return uint32(sock.pollWanted)
	case allEdges:
		return input | unix.EPOLLOUT
	}
	return input
}

// watchRoom is for a send that has found none.
func (s *epollSelector) watchRoom(slot selector.Slot, sock *socket) {
	if sock.trigger == inputEdges {
		sock.trigger = allEdges
		_ = s.register(unix.EPOLL_CTL_MOD, slot) // It fails only for a descriptor that is not registered.
	}
}

func (s *epollSelector) Poll(slot selector.Slot, want selector.Events) {
	sock := &s.sockets[slot]
	registered := sock.trigger == level && sock.pollWanted == want
	sock.pollWanted, sock.pollSeen = want, 0
	sock.ready &^= selector.Poll
	sock.waiting |= selector.Poll
	if registered {
		return
	}
	switch sock.trigger {
	case inputEdges:
		sock.trigger = allEdges
	case edgeForNow:
		sock.trigger = level
	}
	if errno, ok := errors.AsType[unix.Errno](s.register(unix.EPOLL_CTL_MOD, slot)); ok {
		s.leaveLevel(slot, sock) // So that the next Poll registers again.
		s.complete(slot, selector.Poll, 0, errno)
	}
}

// leaveLevel is for a descriptor that nobody polls, whose readiness would end every wait.
func (s *epollSelector) leaveLevel(slot selector.Slot, sock *socket) {
	if sock.trigger == level {
		sock.trigger = edgeForNow
		_ = s.register(unix.EPOLL_CTL_MOD, slot) // It fails only for a descriptor that is not registered.
	}
}
