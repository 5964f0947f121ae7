//go:build linux && (amd64 || arm64)

package system

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// DuplicatePollable implements [selector.Descriptors].
func (*System) DuplicatePollable(f syscall.Conn) (int, error) {
	fd, err := duplicateConn(f)
	if err != nil {
		return 0, err
	}
	if err := checkPollable(fd); err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// checkPollable asks epoll, whichever back end is in use. A file that epoll refuses, such
// as a regular one, is always ready on io_uring, and a rebuild could not move it to epoll.
func checkPollable(fd int) error {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	defer func() { _ = unix.Close(epoll) }()
	err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, new(unix.EpollEvent))
	if err == unix.EPERM {
		return fmt.Errorf("this kind of file is always ready: %w", errors.ErrUnsupported)
	}
	return os.NewSyscallError("epoll_ctl", err)
}

// Ready implements [selector.Descriptors]. Unlike PollNow it tells the scheduler, since
// polling a user's file can sleep, as on FUSE.
func (*System) Ready(fd int, want selector.Events) selector.Events {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: int16(want)}}
	if _, err := unix.Poll(fds[:], 0); err != nil {
		return 0
	}
	if fds[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
		return want | selector.HangUp
	}
	return selector.Events(fds[0].Revents) & want
}

// PollNow is poll(2) without waiting, on at least one descriptor.
func PollNow(fds []unix.PollFd) unix.Errno {
	var timeout unix.Timespec
	_, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)),
		uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno
}

// Native implements [selector.Descriptors].
func (*System) Native(fd int) uintptr { return uintptr(fd) }

// Close implements [selector.Descriptors]. It tells the scheduler, since a Control
// hook may have made the socket linger.
func (*System) Close(fd int) error { return os.NewSyscallError("close", unix.Close(fd)) }

// duplicateConn returns a descriptor of our own, close-on-exec, for the same file.
func duplicateConn(c syscall.Conn) (fd int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, err
	}
	if controlErr := raw.Control(func(theirs uintptr) { fd, err = duplicateFD(int(theirs)) }); controlErr != nil {
		return 0, controlErr
	}
	return fd, err
}

// duplicateFD is duplicateConn for a descriptor that stays open meanwhile.
func duplicateFD(fd int) (int, error) {
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return duplicate, os.NewSyscallError("fcntl", err)
}
