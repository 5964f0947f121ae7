package system

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// usualAlign is assumed where the kernel does not tell what O_DIRECT needs.
const usualAlign = 4096

// OpenFile implements [selector.Disk].
func (*System) OpenFile(f *os.File) (*selector.File, error) { return OpenFile(f) }

// OpenFile holds f as [Hold] does, and describes it.
func OpenFile(f *os.File) (*selector.File, error) {
	info, err := f.Stat()
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err // The caller names the file.
	} else if err != nil {
		return nil, err
	}
	mode := info.Mode().Type()
	switch mode {
	case fs.ModeNamedPipe:
		return nil, fmt.Errorf("a pipe has no offsets: %w", unix.ESPIPE)
	case fs.ModeSocket:
		return nil, fmt.Errorf("a socket has no offsets: %w", unix.ESPIPE)
	}
	fd, release, gone, err := hold(f)
	if err != nil {
		return nil, err
	}
	file := &selector.File{FD: fd, Storage: mode == fs.ModeDevice || mode.IsRegular() && !generated(fd), Release: func() {
		release()
		<-gone
	}}
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_DIRECT != 0 {
		var stat unix.Statx_t
		_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stat) // Before Linux 6.1 it leaves zeros.
		file.Direct = true
		file.MemoryAlign = cmp.Or(int(stat.Dio_mem_align), usualAlign)
		file.OffsetAlign = cmp.Or(int(stat.Dio_offset_align), usualAlign)
	}
	return file, nil
}

// generated reports whether a file is of a file system without blocks, such as /proc.
// Only pread and pwrite check whether such a file has offsets.
func generated(fd int) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(fd, &stat) != nil || stat.Blocks == 0
}

// Perform makes op's call, which may wait for a disk, and records the result.
func Perform(op *selector.FileOp) {
	n, err := perform(op)
	for err == unix.EINTR {
		n, err = perform(op)
	}
	op.N = max(n, 0)
	op.Errno, _ = err.(unix.Errno) //nolint:errorlint // Package unix returns it bare.
}

func perform(op *selector.FileOp) (int, error) {
	switch fd := op.File.FD; op.Call {
	case selector.FileRead:
		return unix.Pread(fd, op.Bytes, op.Offset)
	case selector.FileWrite:
		return unix.Pwrite(fd, op.Bytes, op.Offset)
	case selector.FileSync:
		return 0, unix.Fsync(fd)
	case selector.FileSyncData:
		return 0, unix.Fdatasync(fd)
	case selector.FileRelease:
		op.File.Release()
	case selector.FileNothing:
	}
	return 0, nil
}
