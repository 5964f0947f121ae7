//go:build linux && (amd64 || arm64)

package system

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// keepAliveSeconds is the idle time and probe interval that package net uses.
const keepAliveSeconds = 15

// tuneTCP turns on TCP_NODELAY and keep-alive (C19). Connections inherit both
// from their listener, which saves four calls on each.
func tuneTCP(fd int) error {
	return os.NewSyscallError("setsockopt", errors.Join(
		setNoDelay(fd),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAliveSeconds),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveSeconds),
	))
}

func setNoDelay(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) }

// Socket implements [selector.Streams].
func (s *System) Socket(peer selector.Address) (int, error) {
	fd, err := unix.Socket(family(peer), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	if peer.IP.IsValid() {
		if err := tuneTCP(fd); err != nil {
			return 0, errors.Join(err, s.Close(fd))
		}
	}
	return fd, nil
}

// Connect implements [selector.Streams].
func (*System) Connect(fd int, peer selector.Address) error {
	sa, err := sockaddr(peer)
	if err != nil {
		return err
	}
	if err := unix.Connect(fd, sa); err != unix.EINPROGRESS && err != unix.EINTR {
		return os.NewSyscallError("connect", err)
	}
	return nil
}

// Connected implements [selector.Streams].
func (*System) Connected(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	if errno != 0 {
		return os.NewSyscallError("connect", unix.Errno(errno))
	}
	// No error is also what a connect still under way reports.
	if _, err := socketName(unix.SYS_GETPEERNAME, fd); err == nil {
		return nil
	}
	// With TCP_FASTOPEN_CONNECT the SYN waits for the first write, which the socket is ready for.
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	if PollNow(fds[:]) == 0 && fds[0].Revents == unix.POLLOUT {
		return nil
	}
	return unix.EINPROGRESS
}

// Unacknowledged implements [selector.Streams].
func (*System) Unacknowledged(fd int) (int, error) {
	n, err := unix.IoctlGetInt(fd, unix.SIOCOUTQ)
	return n, os.NewSyscallError("ioctl", err)
}

// CloseWrite implements [selector.Streams].
func (*System) CloseWrite(fd int) error {
	_, _, errno := unix.RawSyscall(unix.SYS_SHUTDOWN, uintptr(fd), unix.SHUT_WR, 0)
	if errno == unix.ENOTCONN { // A reset came first. A receive may have taken its error.
		cause, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
		errno = cmp.Or(unix.Errno(cause), unix.EPIPE)
	}
	return failure("shutdown", errno)
}

// ResetOnClose implements [selector.Streams].
func (*System) ResetOnClose(fd int) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}))
}

// KeepNonblocking implements [selector.Streams]. sendfile and splice have no flag against
// waiting for a socket.
func (*System) KeepNonblocking(fd int) { _ = setNonblocking(fd) }
