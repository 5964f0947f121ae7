//go:build linux && (amd64 || arm64)

package system

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/disk"
)

// SendFile implements [selector.Files]. A page that Cached has missed can stall it, so
// unlike Write it tells the scheduler.
func (s *System) SendFile(fd, file int, offset int64, n int) (int, error) {
	sent, errno := sendReportingReset(fd, n, func() (int, unix.Errno) { return sendfile(fd, file, offset, n) })
	switch errno {
	case unix.EINVAL, unix.ENOSYS, unix.EOPNOTSUPP, unix.EOVERFLOW:
		return s.copyFile(fd, file, offset, n)
	}
	return sent, failure("sendfile", errno)
}

func sendfile(fd, file int, offset int64, n int) (int, unix.Errno) {
	for {
		if sent, err := unix.Sendfile(fd, file, &offset, n); err != unix.EINTR {
			errno, _ := errors.AsType[unix.Errno](err)
			return max(sent, 0), errno
		}
	}
}

// copyFile is SendFile for a file that the kernel cannot splice. What the socket
// does not take is read again next time.
func (s *System) copyFile(fd, file int, offset int64, n int) (int, error) {
	p := make([]byte, min(n, 32<<10))
	n, err := disk.ReadAt(file, p, offset)
	if n == 0 {
		return 0, err
	}
	return s.Write(fd, [][]byte{p[:n]})
}
