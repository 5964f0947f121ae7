package portable

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// errnoOf returns the seam's errno for the result of a call. An error that package net
// has made up is about an argument.
func errnoOf(err error) syscall.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return seamErrno(errno)
	}
	return syscall.EINVAL
}

// failure returns the seam's error for the result of a call.
func failure(call string, err error) error {
	if err == nil {
		return nil
	}
	return os.NewSyscallError(call, errnoOf(err))
}

// translate gives an error of package net the seam's errno, and keeps the rest of it.
func translate(err error) error {
	if op, ok := err.(*net.OpError); ok { //nolint:errorlint // What is deeper may be the user's.
		if call, ok := op.Err.(*os.SyscallError); ok && !errors.Is(call, errnoOf(call)) { //nolint:errorlint // Likewise.
			op.Err = failure(call.Syscall, call)
		}
	}
	return err
}
