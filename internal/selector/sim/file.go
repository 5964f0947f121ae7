package sim

import (
	"errors"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/platform/disk"
)

// HoldFile implements [selector.Files]. The file is a real one, since users pass an
// *os.File. The kernel only reads it, and counts it for Audit.
func (k *Kernel) HoldFile(f *os.File) (file int, release func(), err error) {
	file, releaseReal, err := disk.Hold(f)
	if err != nil {
		return -1, nil, err
	}
	k.run(func() { k.heldFiles++ })
	return file, func() {
		k.run(func() { k.heldFiles-- })
		releaseReal()
	}, nil
}

// preloads is what makes a real file seem cold.
type preloads struct {
	stalled bool
	waiting []func() // The done of each Preload since it stalled.
}

// StallPreloads makes every file cold, and every Preload wait, until ResumePreloads.
func (k *Kernel) StallPreloads() { k.run(func() { k.preloads.stalled = true }) }

// ResumePreloads ends the preloads that were waiting, and returns how many they were.
func (k *Kernel) ResumePreloads() int {
	var waiting []func()
	k.run(func() { waiting, k.preloads = k.preloads.waiting, preloads{} })
	for _, done := range waiting {
		done()
	}
	return len(waiting)
}

// Cached implements [selector.Files].
func (k *Kernel) Cached(int, int64, int) (cached bool) {
	k.run(func() { cached = !k.preloads.stalled && !k.chance(k.cfg.Faults.ColdFile) })
	return cached
}

// ReadCached implements [selector.Files].
func (k *Kernel) ReadCached(f *os.File, p []byte, offset int64) bool {
	_, err := f.ReadAt(p, offset)
	return err == nil && k.Cached(0, offset, len(p))
}

// Preload implements [selector.Files]. It takes no time, unless preloads are stalled.
func (k *Kernel) Preload(_ int, _ int64, _ int, done func()) {
	k.run(func() { k.preloads.waiting = append(k.preloads.waiting, done) })
	if !k.preloadsStalled() {
		k.ResumePreloads()
	}
}

func (k *Kernel) preloadsStalled() (stalled bool) {
	k.run(func() { stalled = k.preloads.stalled })
	return stalled
}

// ReadFile implements [selector.Files].
func (*Kernel) ReadFile(file int, p []byte, offset int64) (int, error) {
	return disk.ReadAt(file, p, offset)
}

// SendFile implements [selector.Files].
func (k *Kernel) SendFile(fd, file int, offset int64, n int) (int, error) {
	return call(k, "SendFile", fd, func(s *socket) (int, syscall.Errno) {
		p := make([]byte, min(n, s.capacity))
		n, err := k.ReadFile(file, p, offset)
		if errno, failed := errors.AsType[syscall.Errno](err); failed || n == 0 {
			return 0, errno
		}
		return k.write(s, [][]byte{p[:n]})
	})
}
