//go:build linux && (amd64 || arm64)

package system

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// leastPipeSize is the kernel's default. A user who is past fs.pipe-user-pages-soft gets
// pipes so small that copying is faster.
const leastPipeSize = 64 << 10

// pipe implements [selector.Pipe].
type pipe struct {
	r, w  int
	rest  *restBuffer // Nil until it is needed.
	dirty bool        // It could not be emptied, and so takes nothing more.
}

type restBuffer [selector.MaxSplice]byte

// spareRestBuffers spares a loop whose pipe comes and goes the garbage.
var spareRestBuffers = sync.Pool{New: func() any { return new(restBuffer) }}

// NewPipe implements [selector.Streams].
func (*System) NewPipe() (selector.Pipe, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	p := &pipe{r: fds[0], w: fds[1]}
	_, growErr := unix.FcntlInt(uintptr(p.w), unix.F_SETPIPE_SZ, selector.MaxSplice)
	if size, _ := unix.FcntlInt(uintptr(p.w), unix.F_GETPIPE_SZ, 0); size < leastPipeSize {
		return nil, errors.Join(fmt.Errorf("a pipe of only %d bytes: %w", size, growErr), p.Close())
	}
	return p, nil
}

func (p *pipe) Splice(to, from, limit int) (s selector.Spliced) {
	if p.dirty {
		return s
	}
	taken, errno := splice(p.w, from, min(limit, selector.MaxSplice))
	if taken == 0 {
		s.ReadErr = socketFailure(errno)
		return s
	}
	s.Sent, errno = sendReportingReset(to, taken, func() (int, unix.Errno) { return splice(to, p.r, taken) })
	s.WriteErr = socketFailure(errno)
	if s.Sent < taken {
		s.Rest, s.ReadErr = p.empty(taken - s.Sent)
	}
	return s
}

// empty reads the n bytes that the pipe holds.
func (p *pipe) empty(n int) ([]byte, error) {
	if p.rest == nil {
		p.rest = spareRestBuffers.Get().(*restBuffer)
	}
	if got, err := unix.Read(p.r, p.rest[:n]); got != n {
		p.dirty = true
		return nil, os.NewSyscallError("read of a pipe", cmp.Or(err, error(unix.EIO)))
	}
	return p.rest[:n], nil
}

func (p *pipe) Close() error {
	if p.rest != nil {
		spareRestBuffers.Put(p.rest)
		p.rest = nil
	}
	return errors.Join(unix.Close(p.r), unix.Close(p.w))
}

// splice bypasses the scheduler, as Write does. It has no MSG_NOSIGNAL, so a dead peer raises
// SIGPIPE, as it does for a write of package net. The runtime ignores that.
func splice(to, from, n int) (int, unix.Errno) {
	moved, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(n), unix.SPLICE_F_NONBLOCK)
	return count(moved, errno)
}

// socketFailure leaves out the errors that are about splice itself, which a copy gets around.
func socketFailure(errno unix.Errno) error {
	switch errno {
	case 0, unix.EAGAIN, unix.EINTR, unix.EINVAL, unix.ENOSYS, unix.EPERM, unix.EOPNOTSUPP, unix.ENOMEM:
		return nil
	}
	return os.NewSyscallError("splice", errno)
}
