package http1

import (
	"context"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// heldFile reads a file that its owner may have closed.
type heldFile struct {
	mu sync.Mutex
	fd int // Negative once it has been let go.
}

// holdFile keeps f's descriptor open until ctx ends. Closing a duplicate would drop the process's
// locks on the file, so one is made only if f is in Go's poller, as files of FUSE and /proc are.
// Their Close would block the loop until the descriptor is let go.
func holdFile(ctx context.Context, f *os.File) (*heldFile, error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, err
	}
	file, held := new(heldFile), make(chan error, 2)
	keep := func(fd uintptr) {
		file.fd = int(fd)
		held <- nil
		<-ctx.Done()
		file.mu.Lock()
		defer file.mu.Unlock()
		file.fd = -1
	}
	if f.SetWriteDeadline(time.Time{}) == os.ErrNoDeadline {
		go func() { held <- raw.Control(keep) }()
	} else {
		go func() { held <- withDuplicate(raw, keep) }()
	}
	return file, <-held
}

func withDuplicate(raw syscall.RawConn, use func(fd uintptr)) error {
	var duplicate uintptr
	var errno syscall.Errno
	err := raw.Control(func(fd uintptr) {
		duplicate, _, errno = syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_DUPFD_CLOEXEC, 0)
	})
	if err != nil {
		return err
	} else if errno != 0 {
		return os.NewSyscallError("fcntl", errno)
	}
	use(duplicate)
	return syscall.Close(int(duplicate))
}

func (f *heldFile) ReadAt(p []byte, off int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := syscall.Pread(f.fd, p, off)
	if n == 0 && err == nil {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}
