package http1

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
)

// heldFile reads a file that its owner may have closed.
type heldFile struct {
	mu sync.Mutex
	fd int // Negative once it has been let go.
}

// holdFile keeps f's descriptor open until ctx ends. Closing a duplicate would drop the
// process's locks on the file.
func holdFile(ctx context.Context, f *os.File) (*heldFile, error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, fmt.Errorf("http1: SendFile: %w", err)
	}
	file, held := new(heldFile), make(chan error, 2)
	go func() {
		held <- raw.Control(func(fd uintptr) {
			file.fd = int(fd)
			held <- nil
			<-ctx.Done()
			file.mu.Lock()
			defer file.mu.Unlock()
			file.fd = -1
		})
	}()
	if err := <-held; err != nil {
		return nil, fmt.Errorf("http1: SendFile: %w", err)
	}
	return file, nil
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
