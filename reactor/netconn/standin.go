package netconn

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
)

// maxShown is how much input a stand-in holds.
const maxShown = 64 << 10

var errAncillary = fmt.Errorf("sending descriptors: %w", errors.ErrUnsupported)

var spareScratch = sync.Pool{New: func() any { return new([maxPiece]byte) }}

// standIn is a pair of Unix sockets. The function given to RawConn.Read or Write gets one in
// place of the connection's socket, where it would take bytes from the loop or overtake them.
type standIn struct {
	lent, own int
	shown     int
}

func newStandIn() (standIn, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	return standIn{lent: fds[0], own: fds[1]}, os.NewSyscallError("socketpair", err)
}

func (s *standIn) close() {
	_ = syscall.Close(s.lent)
	_ = syscall.Close(s.own)
}

// show makes the start of input readable, and then the end of the stream if that is next.
// Writes fail from now on, since nobody would pass them on.
func (s *standIn) show(input []byte, ended bool) (err error) {
	if len(input) > 0 {
		s.shown, err = syscall.Write(s.own, input[:min(len(input), maxShown)])
		if err != nil {
			return os.NewSyscallError("write", err)
		}
	}
	how := syscall.SHUT_RD
	if ended && s.shown == len(input) {
		how = syscall.SHUT_RDWR
	}
	return os.NewSyscallError("shutdown", syscall.Shutdown(s.own, how))
}

// taken returns how much of what was shown has been read. It can be asked only once.
func (s *standIn) taken() int {
	if s.shown == 0 {
		return 0
	}
	scratch := spareScratch.Get().(*[maxPiece]byte)
	defer spareScratch.Put(scratch)
	left, _, _ := syscall.Recvfrom(s.lent, scratch[:], syscall.MSG_DONTWAIT) // With none, EAGAIN.
	return s.shown - max(left, 0)
}

// limitWrites keeps what can be written at once within one piece, which an empty queue
// takes without waiting. The kernel doubles the size, and can exceed that by half.
func (s *standIn) limitWrites() error {
	return os.NewSyscallError("setsockopt", syscall.SetsockoptInt(s.lent, syscall.SOL_SOCKET, syscall.SO_SNDBUF, maxPiece/4))
}

// forward passes all that has been written to send, and returns how much that was.
func (s *standIn) forward(send func([]byte) (int, error)) (total int, err error) {
	scratch := spareScratch.Get().(*[maxPiece]byte)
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
