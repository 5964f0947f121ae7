package disk

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"
)

// heldFiles maps the handle of each duplicate to its heldFile.
var heldFiles sync.Map

// heldFile is a user's file, with a duplicate for when the user has closed it.
//
// On Windows even a transfer at an offset moves the position that the two share. Package os
// puts it back under the lock of the os.File, so the user's own is used for as long as it works.
type heldFile struct{ users, duplicate *os.File }

// hold is [Hold], with a channel that is closed once release has taken effect.
func hold(f *os.File) (file int, release func(), gone <-chan struct{}, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return 0, nil, nil, err
	}
	var duplicate windows.Handle
	err = os.ErrClosed // Which is why Control would not call.
	_ = raw.Control(func(own uintptr) {
		process := windows.CurrentProcess()
		err = os.NewSyscallError("DuplicateHandle",
			windows.DuplicateHandle(process, windows.Handle(own), process, &duplicate, 0, false, windows.DUPLICATE_SAME_ACCESS))
	})
	if err != nil {
		return 0, nil, nil, err
	}
	file, held, ended := int(duplicate), heldFile{f, os.NewFile(uintptr(duplicate), f.Name())}, make(chan struct{})
	heldFiles.Store(file, held)
	return file, func() {
		heldFiles.Delete(file)
		go func() {
			defer close(ended)
			_ = held.duplicate.Close()
		}()
	}, ended, nil
}

// use makes a call on a held file. Its error is nil or a syscall.Errno, and nil if any bytes moved.
func use(file int, call func(*os.File) (int, error)) (int, error) {
	found, ok := heldFiles.Load(file)
	if !ok {
		return 0, syscall.EBADF
	}
	held := found.(heldFile)
	// Package os itself refuses a file that is closed, and WriteAt on one that appends.
	for _, f := range [...]*os.File{held.users, held.duplicate} {
		n, err := call(f)
		if n > 0 || err == nil || errors.Is(err, io.EOF) {
			return n, nil
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return 0, errno
		}
	}
	return 0, syscall.EINVAL
}

func pread(file int, p []byte, offset int64) (int, error) {
	return use(file, func(f *os.File) (int, error) { return f.ReadAt(p, offset) })
}

func pwrite(file int, p []byte, offset int64) (int, error) {
	return use(file, func(f *os.File) (int, error) { return f.WriteAt(p, offset) })
}

func fsync(file int) error {
	_, err := use(file, func(f *os.File) (int, error) { return 0, f.Sync() })
	return err
}
