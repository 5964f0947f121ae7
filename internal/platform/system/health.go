//go:build linux && (amd64 || arm64)

package system

import (
	"os"

	"golang.org/x/sys/unix"
)

// Readable implements [selector.Streams].
func (*System) Readable(fd int) bool {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for PollNow(fds[:]) == unix.EINTR {
		continue
	}
	return fds[0].Revents != 0
}

// TakeError implements [selector.Streams].
func (*System) TakeError(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	return failure("read", unix.Errno(errno))
}

// StopLingering implements [selector.Streams]. Linux goes on sending after close
// whether or not that waits, so the peer sees no difference.
func (*System) StopLingering(fd int) (resets bool) {
	linger, err := unix.GetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER)
	if err != nil || linger.Onoff == 0 {
		return false
	}
	if linger.Linger != 0 {
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, new(unix.Linger)) // It fails only on a bad descriptor.
	}
	return linger.Linger == 0
}
