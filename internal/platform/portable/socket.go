package portable

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// netSocket is a connection, a listener or a UDP socket of package net.
type netSocket interface {
	syscall.Conn
	File() (*os.File, error)
	SetDeadline(time.Time) error
	Close() error
}

// socket is what a descriptor stands for. It belongs to the descriptor's owner, apart
// from what the goroutines of wait.go use.
type socket struct {
	net    netSocket // Nil until a dial has succeeded.
	handle handle    // The system's name for it, which is valid as long as net is open.
	raw    syscall.RawConn

	dial     *dial         // Until it is known to have succeeded.
	exported bool          // Somebody else is to close net.
	queue    *os.File      // A listener's duplicate, on which to wait for connections. It may be nil.
	options  *tcpOptions   // For a listener's connections.
	icmp     syscall.Errno // A UDP socket's error queue, of one entry.

	attachment atomic.Pointer[attachment]
	awaited    atomic.Uint32 // The Events that each have a goroutine waiting.
	receiving  atomic.Bool   // A Receive is in flight. A failure wakes that, so it needs no checks.
	waiters    sync.WaitGroup
	lent       sync.RWMutex // Held for reading while a user is inside a loan's Control.
	closed     chan struct{}
}

func newSocket() *socket { return &socket{handle: noHandle, closed: make(chan struct{})} }

// open returns a socket that owns n.
func open(n netSocket) *socket {
	s := newSocket()
	s.own(n)
	return s
}

func (s *socket) own(n netSocket) {
	s.net = n
	s.raw, _ = n.SyscallConn() // It is open.
	s.handle = handleOf(s.raw)
	setNonblocking(s.handle)
}

// handleOf is for a socket that stays open while the result is in use.
func handleOf(raw syscall.RawConn) handle {
	h := noHandle
	_ = raw.Control(func(fd uintptr) { h = handle(fd) }) // If that fails, so does each call on noHandle.
	return h
}

// duplicate returns a second socket of package net for n's, made by one of net's File functions.
func duplicate[T any](n netSocket, fromFile func(*os.File) (T, error)) (netSocket, error) {
	f, err := n.File()
	if err != nil {
		return nil, translate(err)
	}
	defer func() { _ = f.Close() }()
	second, err := fromFile(f)
	if err != nil {
		return nil, translate(err)
	}
	return any(second).(netSocket), nil
}

// ready is [System.Ready].
func (s *socket) ready(want selector.Events) selector.Events {
	switch err := s.connected(); {
	case errors.Is(err, syscall.EINPROGRESS):
		return 0
	case err != nil || s.icmp != 0:
		return want | selector.HangUp
	}
	return poll(s.handle, want)
}

// whenReady makes a call of package net that would wait if the socket were not ready, or
// else returns EAGAIN. Another process may use the readiness up first, so the call has a deadline.
func (s *socket) whenReady(want selector.Events, call func() error) error {
	const firstPatience, lastPatience = time.Millisecond, 64 * time.Millisecond
	// A deadline can also pass before the call has begun, which is why there are more tries.
	for patience := firstPatience; patience <= lastPatience && poll(s.handle, want) != 0; patience *= 4 {
		_ = s.net.SetDeadline(time.Now().Add(patience)) // It is open.
		err := call()
		_ = s.net.SetDeadline(time.Time{})
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return syscall.EAGAIN
}

// close leaves the work to a goroutine if package net would wait for a user to finish with the socket.
func (s *socket) close() error {
	close(s.closed)
	if s.exported {
		_ = s.net.SetDeadline(time.Unix(1, 0))
		s.waiters.Wait()
		return s.net.SetDeadline(time.Time{})
	}
	if !s.lent.TryLock() {
		go s.closeNet() //nolint:errcheck // Nobody is left to tell.
		return nil
	}
	defer s.lent.Unlock()
	return s.closeNet()
}

func (s *socket) closeNet() error {
	if s.dial != nil {
		s.dial.abandon()
		return nil
	}
	if s.queue != nil {
		_ = s.queue.Close() // Only a duplicate.
	}
	return translate(s.net.Close())
}
