//go:build linux && (amd64 || arm64)

package system

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// Accept implements [selector.Listeners].
//
// accept4 has no flag against waiting, and whoever shares the socket can clear
// O_NONBLOCK at any time. So on a shared one it is called only when a connection waits,
// and with the flag set again. To make it wait, others would have to both clear the flag
// and take that connection between two of these calls.
func (*System) Accept(listener int, shared bool) (fd int, peer selector.Address, err error) {
	if !shared {
		return accept(listener)
	}
	fds := [1]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN | unix.POLLRDHUP}}
	if PollNow(fds[:]) == 0 && fds[0].Revents == 0 {
		return 0, peer, unix.EAGAIN
	}
	if errno := setNonblocking(listener); errno != 0 {
		return 0, peer, failure("ioctl", errno)
	}
	fd, peer, err = accept(listener)
	if errors.Is(err, unix.EAGAIN) && fds[0].Revents&unix.POLLRDHUP != 0 {
		// As TCP says when it is shut down. A Unix socket would stay ready for ever.
		return 0, peer, failure("accept", unix.EINVAL)
	}
	return fd, peer, err
}

// accept tells the scheduler, since growing the descriptor table sleeps.
func accept(listener int) (int, selector.Address, error) {
	var raw [unix.SizeofSockaddrAny]byte
	size := uint32(len(raw))
	fd, _, errno := syscall.Syscall6(unix.SYS_ACCEPT4, uintptr(listener),
		uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	if errno == unix.ENONET { // Only Linux has this name, so the seam does not.
		errno = unix.ENETUNREACH
	}
	if errno != 0 {
		return 0, selector.Address{}, failure("accept", errno)
	}
	return int(fd), DecodeAddress(raw[:min(int(size), len(raw))]), nil
}

// setNonblocking takes one call, where fcntl needs two.
func setNonblocking(fd int) unix.Errno {
	const fionbio = 0x5421 // Package unix lacks it.
	on := int32(1)
	_, _, errno := syscall.RawSyscall(unix.SYS_IOCTL, uintptr(fd), fionbio, uintptr(unsafe.Pointer(&on)))
	return errno
}
