//go:build linux && (amd64 || arm64)

package epoll

import (
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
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
	n, errno := system.ReadNoWait(f.FD, op.Bytes, op.Offset)
	if errno != 0 || n == 0 { // Linux 5.9 and 5.10 can return zero before the file's end.
		f.NoCacheOnly = errno == unix.EOPNOTSUPP || errno == unix.ENOSYS || errno == unix.EPERM // The last from seccomp.
		return false
	}
	op.N, op.Errno = n, 0
	s.files.Push(op)
	return true
}

func (s *epollSelector) NextFile() *selector.FileOp { return s.files.Pop() }
