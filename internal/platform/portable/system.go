// Package portable is the back end for development on any operating system.
//
// Package net makes the sockets, and a goroutine waits in Go's own poller for each one that
// is not ready. That goroutine moves no data: the loop does, with calls that cannot block.
// So nothing is read or accepted ahead, and bytes that count as sent are in the kernel.
//
// Package net has no such calls for streams. They are in the files named for a system.
package portable

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/platform/disk"
	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// System is one loop's [selector.System], and makes its selectors.
type System struct {
	disk.Workers
	wakeup chan struct{}

	// Scratch space, which belongs to the loop and is made on first use.
	filePiece []byte
	incoming  *receiveBatch
}

var _ selector.System = (*System)(nil)

// New returns a System.
func New() *System {
	s := &System{wakeup: make(chan struct{}, 1)}
	s.OnResult = s.Wake
	return s
}

// Unsupported returns the error for something that this back end cannot do.
func Unsupported(what string) error {
	return fmt.Errorf("the portable back end cannot %s: %w", what, errors.ErrUnsupported)
}

// Now implements [selector.Clock].
func (*System) Now() time.Duration { return system.Now() }

// Wake implements [selector.Clock].
func (s *System) Wake() { signal(s.wakeup) }

// Release implements [selector.Clock].
func (*System) Release() error { return nil }

// signal leaves a value in a channel that has room for one.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// DuplicatePollable implements [selector.Descriptors]. Windows can poll only sockets.
func (*System) DuplicatePollable(syscall.Conn) (int, error) {
	return 0, Unsupported("watch a descriptor")
}

// NewPipe implements [selector.Streams]. Relays copy instead.
func (*System) NewPipe() (selector.Pipe, error) { return nil, Unsupported("splice") }

// ReadCached implements [selector.Files].
func (*System) ReadCached(*os.File, []byte, int64) bool { return false }

// Cached implements [selector.Files]. There is no way to ask, so every file is preloaded.
func (*System) Cached(int, int64, int) bool { return false }

// SendFile implements [selector.Files]. What the socket does not take is read again next time.
func (s *System) SendFile(fd, file int, offset int64, n int) (int, error) {
	if s.filePiece == nil {
		s.filePiece = make([]byte, pieceSize)
	}
	n, err := s.ReadFile(file, s.filePiece[:min(n, pieceSize)], offset)
	if n == 0 {
		return 0, err
	}
	return s.Write(fd, [][]byte{s.filePiece[:n]})
}
