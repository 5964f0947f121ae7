//go:build linux && (amd64 || arm64)

package system

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/disk"
)

// probeEvery is the distance between the bytes that stand for a range. Files enter and leave
// the page cache in long runs.
const probeEvery = 256 << 10

// Cached implements [selector.Files]. RWF_NOWAIT needs no privilege, where mincore and
// cachestat tell the truth only about a file that the user owns or may write.
func (*System) Cached(file int, offset int64, n int) bool {
	var probe [1]byte
	for at := 0; ; at = min(at+probeEvery, n-1) {
		switch _, errno := ReadNoWait(file, probe[:], offset+int64(at)); {
		case errno == unix.EAGAIN:
			return false
		case errno != 0:
			return resident(file, offset, n)
		case at == n-1:
			return true
		}
	}
}

// ReadCached implements [selector.Files].
func (*System) ReadCached(f *os.File, p []byte, offset int64) (filled bool) {
	raw, err := f.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // If it fails, nothing is filled.
		n, errno := ReadNoWait(int(fd), p, offset)
		if errno != 0 && errno != unix.EAGAIN && resident(int(fd), offset, len(p)) {
			n, _ = disk.ReadAt(int(fd), p, offset)
		}
		filled = n == len(p)
	})
	return filled
}

// ReadNoWait reads only what is in the page cache, into a p that is not empty.
func ReadNoWait(file int, p []byte, offset int64) (int, unix.Errno) {
	iovec := unix.Iovec{Base: &p[0], Len: uint64(len(p))}
	n, _, errno := unix.Syscall6(unix.SYS_PREADV2, uintptr(file), uintptr(unsafe.Pointer(&iovec)), 1, uintptr(offset), 0, unix.RWF_NOWAIT)
	return count(n, errno)
}

// resident is Cached for a file system without RWF_NOWAIT, such as tmpfs, FUSE or an overlay.
func resident(file int, offset int64, n int) bool {
	var info unix.Stat_t
	if unix.Fstat(file, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG || inMemory(file) {
		return true
	}
	page := int64(os.Getpagesize())
	start := offset / page * page
	pages, err := residence(file, start, int(offset-start)+n)
	if err != nil { // What cannot be mapped, as in /proc, has no page cache to fill.
		return true
	}
	if slices.ContainsFunc(pages, func(flags byte) bool { return flags&1 == 0 }) {
		return false
	}
	// mincore's answer for a file that it will not tell about is that every page is there.
	const farPastTheEnd = 1 << 30
	pages, err = residence(file, info.Size/page*page+farPastTheEnd, 1)
	return err == nil && pages[0]&1 == 0
}

// inMemory reports whether a file is on tmpfs, which alone has seals. Unlike fstatfs, asking
// for those never goes to a file server.
func inMemory(file int) bool {
	_, err := unix.FcntlInt(uintptr(file), unix.F_GET_SEALS, 0)
	return err == nil
}

// residence returns mincore's byte for each page of a range that starts at one.
func residence(file int, start int64, n int) ([]byte, error) {
	mapped, err := unix.Mmap(file, start, n, unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(mapped) }()
	pages := make([]byte, (n-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(n), uintptr(unsafe.Pointer(&pages[0])))
	return pages, failure("mincore", errno)
}
