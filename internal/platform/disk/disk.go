// Package disk holds, reads and writes users' files, for every back end and for the simulator.
//
// A held file is a number, which only this package can use on every system. On Unix it is a descriptor.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// Hold returns a number for f that stays valid until release is called, even if f is
// closed. Should that be the last close, which can take long, it happens on another goroutine.
func Hold(f *os.File) (file int, release func(), err error) {
	file, release, _, err = hold(f)
	return file, release, err
}

// Open holds f as [Hold] does, and describes it.
func Open(f *os.File) (*selector.File, error) {
	mode, err := typeOf(f)
	if err != nil {
		return nil, err
	}
	switch mode {
	case fs.ModeNamedPipe:
		return nil, fmt.Errorf("a pipe has no offsets: %w", syscall.ESPIPE)
	case fs.ModeSocket:
		return nil, fmt.Errorf("a socket has no offsets: %w", syscall.ESPIPE)
	}
	fd, release, gone, err := hold(f)
	if err != nil {
		return nil, err
	}
	file := &selector.File{FD: fd, Release: func() {
		release()
		<-gone
	}}
	describe(file, mode)
	return file, nil
}

// typeOf asks from inside Control, since Stat on Windows would use the handle of a closed file.
func typeOf(f *os.File) (fs.FileMode, error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	var info fs.FileInfo
	err = os.ErrClosed // Which is why Control would not call.
	_ = raw.Control(func(uintptr) { info, err = f.Stat() })
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return 0, pathErr.Err // The caller names the file.
	} else if err != nil {
		return 0, err
	}
	return info.Mode().Type(), nil
}

// ReadAt makes one read of a held file, and returns zero at its end.
func ReadAt(file int, p []byte, offset int64) (int, error) {
	for {
		if n, err := pread(file, p, offset); !errors.Is(err, syscall.EINTR) {
			return max(n, 0), os.NewSyscallError("pread", err)
		}
	}
}

// Perform makes op's call, which may wait for a disk, and records the result.
func Perform(op *selector.FileOp) {
	n, err := perform(op)
	for errors.Is(err, syscall.EINTR) {
		n, err = perform(op)
	}
	op.N = max(n, 0)
	op.Errno, _ = errors.AsType[syscall.Errno](err)
}

func perform(op *selector.FileOp) (int, error) {
	switch fd := op.File.FD; op.Call {
	case selector.FileRead:
		return pread(fd, op.Bytes, op.Offset)
	case selector.FileWrite:
		return pwrite(fd, op.Bytes, op.Offset)
	case selector.FileSync:
		return 0, fsync(fd)
	case selector.FileSyncData:
		return 0, fdatasync(fd)
	case selector.FileRelease:
		op.File.Release()
	case selector.FileNothing:
	}
	return 0, nil
}
