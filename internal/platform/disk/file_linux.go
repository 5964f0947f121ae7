package disk

import (
	"cmp"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// usualAlign is assumed where the kernel does not tell what O_DIRECT needs.
const usualAlign = 4096

// describe tells selectors whether they can take a file's operations, and on what terms.
func describe(file *selector.File, mode fs.FileMode) {
	file.Storage = mode == fs.ModeDevice || mode.IsRegular() && !generated(file.FD)
	if flags, err := unix.FcntlInt(uintptr(file.FD), unix.F_GETFL, 0); err == nil && flags&unix.O_DIRECT != 0 {
		var stat unix.Statx_t
		_ = unix.Statx(file.FD, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stat) // Before Linux 6.1 it leaves zeros.
		file.Direct = true
		file.MemoryAlign = cmp.Or(int(stat.Dio_mem_align), usualAlign)
		file.OffsetAlign = cmp.Or(int(stat.Dio_offset_align), usualAlign)
	}
}

// generated reports whether a file is of a file system without blocks, such as /proc.
// Only pread and pwrite check whether such a file has offsets.
func generated(fd int) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(fd, &stat) != nil || stat.Blocks == 0
}

func fdatasync(fd int) error { return unix.Fdatasync(fd) }
