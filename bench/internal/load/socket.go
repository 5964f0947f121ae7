//go:build linux

package load

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a non-blocking socket, which crypto/tls can also run on.
type socket struct {
	net.Conn // Nil: crypto/tls calls only Read and Write here.

	fd          int
	readable    bool          // There may be input, and epoll will not say so again.
	ended       bool          // An EOF or an error waits behind the input.
	backlog     []byte        // Written, but not yet taken by the kernel; about a window at most.
	store       []byte        // The memory that Write keeps the backlog in.
	readTimeout time.Duration // If not 0, Read waits this long for input.
}

// errDrained is temporary, which tells crypto/tls that it may read again later.
var errDrained error = unix.EAGAIN

// dial starts to connect a socket of that type.
func dial(addr *net.TCPAddr, sockType int) (*socket, error) {
	family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: addr.Port, Addr: addr.AddrPort().Addr().As16()})
	if ip := addr.IP.To4(); ip != nil {
		family, to = unix.AF_INET, &unix.SockaddrInet4{Port: addr.Port, Addr: [4]byte(ip)}
	}
	fd, err := unix.Socket(family, sockType|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	s := &socket{fd: fd}
	if sockType == unix.SOCK_STREAM {
		err = tuneStream(fd)
	} else {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, maxWindow) // Or the load would lose replies itself.
	}
	if err == nil {
		err = unix.Connect(fd, to)
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		s.close()
		return nil, os.NewSyscallError("connect", err)
	}
	return s, nil
}

func tuneStream(fd int) error {
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		// Closing with a reset leaves no TIME_WAIT, in which churn would use up
		// every local port within a second.
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
	)
}

// streamEvents are those that handleEvents needs.
const streamEvents = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET

// await blocks until the socket is ready for events, and returns its error.
func (s *socket) await(events int16, timeout time.Duration) error {
	n, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: events}}, int(timeout.Milliseconds()))
	}
	if err != nil {
		return os.NewSyscallError("poll", err)
	}
	if n == 0 {
		return os.ErrDeadlineExceeded
	}
	errno, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if errno != 0 {
		return unix.Errno(errno)
	}
	return err
}

// handleEvents acts on edge-triggered events from epoll.
func (s *socket) handleEvents(events uint32) (err error) {
	s.readable = events&^unix.EPOLLOUT != 0
	s.ended = events&^(unix.EPOLLIN|unix.EPOLLOUT) != 0
	if len(s.backlog) > 0 {
		s.backlog, err = s.send(s.backlog)
	}
	return err
}

// Read makes no call that is known to find nothing: a short read empties a stream.
func (s *socket) Read(p []byte) (int, error) {
	if s.readTimeout > 0 {
		if err := s.await(unix.POLLIN, s.readTimeout); err != nil {
			return 0, err
		}
	} else if !s.readable {
		return 0, errDrained
	}
	n, err := s.transfer(unix.SYS_RECVFROM, p, 0)
	s.readable = n == len(p) || s.ended
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Write takes all of p, and keeps for later what the kernel has no room for.
func (s *socket) Write(p []byte) (int, error) {
	rest, err := p, error(nil)
	if len(s.backlog) == 0 {
		rest, err = s.send(p)
	}
	if len(rest) <= cap(s.backlog)-len(s.backlog) {
		s.backlog = append(s.backlog, rest...)
	} else {
		s.store = append(append(s.store[:0], s.backlog...), rest...)
		s.backlog = s.store
	}
	return len(p), err
}

func (s *socket) send(p []byte) (rest []byte, err error) {
	n, err := s.transfer(unix.SYS_SENDTO, p, unix.MSG_NOSIGNAL)
	if err != nil && !errors.Is(err, errDrained) {
		return nil, err
	}
	return p[n:], nil
}

// transfer bypasses the scheduler, which is safe because the call cannot block.
func (s *socket) transfer(call uintptr, p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (s *socket) close() { _ = unix.Close(s.fd) }
