package disk

import "golang.org/x/sys/unix"

// fsync does what os.File.Sync does: on macOS, fsync(2) leaves the bytes in the drive's cache.
func fsync(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0); err != unix.ENOTSUP {
		return err
	}
	return unix.Fsync(fd) // As on a network file system.
}
