//go:build unix

package disk

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// hold is [Hold], with a channel that is closed once release has taken effect.
//
// Closing a duplicate would drop the process's fcntl locks on the file. So the
// descriptor is f's own, which package os keeps open for as long as the goroutine
// stays inside Control.
func hold(f *os.File) (fd int, release func(), gone <-chan struct{}, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return 0, nil, nil, err
	}
	held, released, ended := make(chan error, 1), make(chan struct{}), make(chan struct{})
	keep := func(descriptor int) {
		fd = descriptor
		held <- nil
		<-released
	}
	go func() {
		defer close(ended)
		duplicate, err := -1, os.ErrClosed // Which is why Control would not call.
		_ = raw.Control(func(own uintptr) {
			if closeWillNotWait(f, own) {
				err = nil
				keep(int(own))
			} else {
				duplicate, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0)
				err = os.NewSyscallError("fcntl", err)
			}
		})
		if err != nil {
			held <- err
		} else if duplicate >= 0 {
			keep(duplicate)
			_ = unix.Close(duplicate)
		}
	}()
	if err := <-held; err != nil {
		return 0, nil, nil, err
	}
	return fd, func() { close(released) }, ended, nil
}

// probing keeps two loops from changing one file's flags at once.
var probing sync.Mutex

// closeWillNotWait tries to keep f.Close from waiting for Control to return, and
// reports whether it could. Close waits for the files that are in Go's poller, such
// as those of FUSE and /proc, until Fd has made them blocking. Fd leaves alone a
// file that was opened with O_NONBLOCK.
func closeWillNotWait(f *os.File, fd uintptr) bool {
	if f.SetWriteDeadline(time.Time{}) == os.ErrNoDeadline {
		return true
	}
	probing.Lock()
	defer probing.Unlock()
	before, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
	if err != nil || unix.SetNonblock(int(fd), true) != nil {
		return false
	}
	f.Fd()
	after, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, before)
	return err == nil && after&unix.O_NONBLOCK == 0
}

func pread(fd int, p []byte, offset int64) (int, error) { return unix.Pread(fd, p, offset) }

func pwrite(fd int, p []byte, offset int64) (int, error) { return unix.Pwrite(fd, p, offset) }
