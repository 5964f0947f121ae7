//go:build unix

package standin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
)

// maxShown is how much input a stand-in holds.
const maxShown = 64 << 10

var errAncillary = fmt.Errorf("sending descriptors: %w", errors.ErrUnsupported)

var spareScratch = sync.Pool{New: func() any { return new([MaxWrite]byte) }}

// New returns a Pair, which the caller must close.
func New() (Pair, error) {
	fds, err := socketpair()
	return Pair{lent: fds[0], own: fds[1]}, os.NewSyscallError("socketpair", err)
}

// Close closes both sockets.
func (s *Pair) Close() {
	_ = syscall.Close(s.lent)
	_ = syscall.Close(s.own)
}

// Show makes the start of input readable, and then the end of the stream if that is next.
// Writes fail from now on, since nobody would pass them on.
func (s *Pair) Show(input []byte, ended bool) (err error) {
	if len(input) > 0 {
		s.shown, err = syscall.Write(s.own, input[:min(len(input), maxShown)])
		if err != nil {
			return os.NewSyscallError("write", err)
		}
	}
	if ended && s.shown == len(input) {
		err = syscall.Shutdown(s.own, syscall.SHUT_WR)
	}
	return os.NewSyscallError("shutdown", cmp.Or(err, syscall.Shutdown(s.lent, syscall.SHUT_WR)))
}

// Taken returns how much of what was shown has been read. It can be asked only once.
func (s *Pair) Taken() int {
	if s.shown == 0 {
		return 0
	}
	scratch := spareScratch.Get().(*[MaxWrite]byte)
	defer spareScratch.Put(scratch)
	left, _, _ := syscall.Recvfrom(s.lent, scratch[:], syscall.MSG_DONTWAIT) // With none, EAGAIN.
	return s.shown - max(left, 0)
}

// LimitWrites keeps what can be written at once within MaxWrite.
// Linux doubles the size, and can exceed that by half.
func (s *Pair) LimitWrites() error {
	return os.NewSyscallError("setsockopt", syscall.SetsockoptInt(s.lent, syscall.SOL_SOCKET, syscall.SO_SNDBUF, MaxWrite/4))
}

// Forward passes all that has been written to send, and returns how much that was.
func (s *Pair) Forward(send func([]byte) (int, error)) (total int, err error) {
	scratch := spareScratch.Get().(*[MaxWrite]byte)
	defer spareScratch.Put(scratch)
	for {
		n, _, flags, _, err := syscall.Recvmsg(s.own, scratch[:], nil, syscall.MSG_DONTWAIT)
		switch {
		case err == syscall.EAGAIN || err == nil && n == 0:
			return total, nil
		case err != nil:
			return total, os.NewSyscallError("recvmsg", err)
		case flags&syscall.MSG_CTRUNC != 0:
			return total, errAncillary
		}
		if _, err := send(scratch[:n]); err != nil {
			return total, err
		}
		total += n
	}
}
