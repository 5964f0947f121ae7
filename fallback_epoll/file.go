package epoll

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// leastCost is how many bytes a read counts as at least, for its system call.
const leastCost = 4 << 10

// OfferFile takes only a read that the page cache can answer now, which costs far
// less than handing it to a worker. epoll cannot wait for a file.
func (s *epollSelector) OfferFile(op *selector.FileOp) bool {
	f, cost := op.File, max(len(op.Bytes), leastCost)
	if op.Call != selector.FileRead || !f.Storage || f.Direct || f.NoCacheOnly || cost > selector.MaxCopy-s.copied {
		return false
	}
	s.copied += cost
	s.counters.Calls++
	vector := unix.Iovec{Base: &op.Bytes[0]}
	vector.SetLen(len(op.Bytes))
	n, _, errno := syscall.Syscall6(unix.SYS_PREADV2, uintptr(f.FD), uintptr(unsafe.Pointer(&vector)), 1, uintptr(op.Offset), 0, unix.RWF_NOWAIT)
	if errno != 0 || n == 0 { // Linux 5.9 and 5.10 can return zero before the file's end.
		f.NoCacheOnly = errno == unix.EOPNOTSUPP || errno == unix.ENOSYS || errno == unix.EPERM // The last from seccomp.
		return false
	}
	op.N, op.Errno = int(n), 0
	s.files.Push(op)
	return true
}

func (s *epollSelector) NextFile() *selector.FileOp { return s.files.Pop() }
