//go:build linux && (amd64 || arm64)

package system

import (
	"encoding/binary"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/disk"
	"github.com/ringloop/ringloop/internal/selector"
)

// System is one loop's clock, wakeup and immediate socket calls.
type System struct {
	// wakeMu keeps the eventfd open under a waker. Closed too soon, its number
	// could be a client's socket by the time the eight bytes are written.
	wakeMu sync.RWMutex
	wakeFD int

	disk.Workers

	// Scratch space, which belongs to the loop. The batches are made on first use.
	vector   Vector
	incoming *receiveBatch
	outgoing *batch
}

var _ selector.System = (*System)(nil)

// New returns a System. Release frees it.
func New() (*System, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	s := &System{wakeFD: fd}
	s.OnResult = s.Wake
	return s, nil
}

// Now implements [selector.Clock].
func (*System) Now() time.Duration { return Now() }

// WakeFD returns the eventfd that selectors poll. Each Wake is a new edge, so
// they need never read it.
func (s *System) WakeFD() int { return s.wakeFD }

// one is what Wake adds to the eventfd.
var one = binary.NativeEndian.AppendUint64(nil, 1)

// Wake implements [selector.Clock].
func (s *System) Wake() {
	s.wakeMu.RLock()
	defer s.wakeMu.RUnlock()
	if s.wakeFD >= 0 {
		_, _ = unix.Write(s.wakeFD, one) // Fails only after 2^64 wakeups.
	}
}

// Release implements [selector.Clock].
func (s *System) Release() error {
	s.wakeMu.Lock()
	defer s.wakeMu.Unlock()
	fd := s.wakeFD
	if fd < 0 {
		return nil
	}
	s.wakeFD = -1
	return s.Close(fd)
}
