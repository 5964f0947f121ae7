//go:build linux && (amd64 || arm64)

package system

import (
	"cmp"
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// CallControl implements [selector.Streams].
func (*System) CallControl(control selector.Control, network, address string, fd int) error {
	hook := controlHook{control: control}
	return hook.call(network, address, fd)
}

// controlHook calls a Control, and keeps the RawConn that it gave valid while the socket is ours.
type controlHook struct {
	control selector.Control // It may be nil.
	loan    *loan            // Of the last socket.
}

// call calls the Control on a new socket.
func (h *controlHook) call(network, address string, fd int) error {
	if h.control == nil {
		return nil
	}
	h.loan = &loan{socket: identify(fd)}
	h.moved(fd)
	defer func() {
		h.loan.kept.Store(true)
		_ = setNonblocking(fd) // Or a connect could wait, after a hook that has called os.File.Fd.
	}()
	return h.control(network, address, h.loan)
}

// moved records that the last socket has a new descriptor.
func (h *controlHook) moved(fd int) {
	if h.loan != nil {
		h.loan.fd.Store(int64(fd))
	}
}

// asControl makes a hook for package net from one that takes the descriptor.
func asControl(fn func(network, address string, fd int) error) selector.Control {
	return func(network, address string, c syscall.RawConn) (err error) {
		controlErr := c.Control(func(fd uintptr) { err = fn(network, address, int(fd)) })
		return cmp.Or(controlErr, err)
	}
}

// loan is the RawConn of a hook, which may keep it for any goroutine to use. The loop
// cannot wait for that use to end before it closes the socket, so a later call gets
// a duplicate, and only while the descriptor is still that socket's.
type loan struct {
	socket inode
	fd     atomic.Int64
	kept   atomic.Bool // The hook has returned.
}

func (l *loan) Control(f func(fd uintptr)) error {
	fd := int(l.fd.Load())
	if !l.kept.Load() {
		f(uintptr(fd))
		return nil
	}
	if !l.holds(fd) { // Closing a duplicate of some other file would drop its locks.
		return net.ErrClosed
	}
	duplicate, err := duplicateFD(fd)
	if errors.Is(err, unix.EBADF) {
		return net.ErrClosed
	} else if err != nil {
		return err
	}
	defer func() { _ = unix.Close(duplicate) }()
	if !l.holds(duplicate) {
		return net.ErrClosed
	}
	f(uintptr(duplicate))
	return nil
}

// Read calls f once. Waiting for the socket is the loop's business.
func (l *loan) Read(f func(fd uintptr) (done bool)) error {
	done := false
	if err := l.Control(func(fd uintptr) { done = f(fd) }); err != nil || done {
		return err
	}
	return errors.ErrUnsupported
}

func (l *loan) Write(f func(fd uintptr) (done bool)) error { return l.Read(f) }

func (l *loan) holds(fd int) bool { return l.socket != inode{} && identify(fd) == l.socket }

// inode tells one open socket from any other file. It is zero for no file.
type inode struct{ device, number uint64 }

func identify(fd int) inode {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return inode{}
	}
	return inode{stat.Dev, stat.Ino}
}
