//go:build linux && (amd64 || arm64)

package system

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// The calls here are on non-blocking sockets and move a bounded number of bytes,
// so they bypass the scheduler. Nor can a signal interrupt them. They use package
// syscall, as x/sys would add a frame, and each return after a system call is
// mispredicted.

// Vector is a message header with room for the buffers of one send. It keeps
// their bytes alive until Clear.
type Vector struct {
	header unix.Msghdr
	iovecs [selector.MaxVector]unix.Iovec
}

// Set points the header at bufs, none of them empty, and returns it.
func (v *Vector) Set(bufs [][]byte) *unix.Msghdr {
	for i, p := range bufs {
		v.iovecs[i] = unix.Iovec{Base: &p[0], Len: uint64(len(p))}
	}
	v.header = unix.Msghdr{Iov: &v.iovecs[0], Iovlen: uint64(len(bufs))}
	return &v.header
}

// Header returns what Set last did.
func (v *Vector) Header() *unix.Msghdr { return &v.header }

// Len returns how many bytes the header lists.
func (v *Vector) Len() (n int) {
	for _, iovec := range v.iovecs[:v.header.Iovlen] {
		n += int(iovec.Len)
	}
	return n
}

// Clear lets go of the buffers.
func (v *Vector) Clear() { clear(v.iovecs[:v.header.Iovlen]) }

// Send sends as much of bufs as the socket takes now, with v as scratch space.
func (v *Vector) Send(fd int, bufs [][]byte) (int, unix.Errno) {
	const flags = unix.MSG_NOSIGNAL | unix.MSG_DONTWAIT
	if len(bufs) == 1 {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
			uintptr(unsafe.Pointer(&bufs[0][0])), uintptr(len(bufs[0])), flags, 0, 0)
		return count(n, errno)
	}
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(v.Set(bufs))), flags)
	v.Clear()
	return count(n, errno)
}

func count(n uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// Write implements [selector.Streams].
func (s *System) Write(fd int, bufs [][]byte) (int, error) {
	n, errno := s.vector.Send(fd, bufs)
	return n, failure("send", errno)
}

// failure names the call, except for EAGAIN, which is too common to allocate for.
func failure(call string, errno unix.Errno) error {
	switch errno {
	case 0:
		return nil
	case unix.EAGAIN:
		return unix.EAGAIN
	}
	return os.NewSyscallError(call, errno)
}
