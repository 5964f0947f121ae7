package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Control is the user's hook for socket options, as in package net.
type Control = func(network, address string, c syscall.RawConn) error

// Listen makes count listening sockets on one address, which takes SO_REUSEPORT.
// Package net does the parsing and binding, and then lets go of them.
func Listen(network, address string, count int, reusePort bool, control Control) (fds []int, bound net.Addr, err error) {
	config := net.ListenConfig{Control: func(network, address string, c syscall.RawConn) (err error) {
		controlErr := c.Control(func(fd uintptr) {
			if network != "unix" {
				err = TuneTCP(int(fd))
			}
			if reusePort && err == nil {
				err = os.NewSyscallError("setsockopt SO_REUSEPORT", unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
			}
		})
		if err = cmp.Or(controlErr, err); err != nil || control == nil {
			return err
		}
		return control(network, address, c)
	}}
	config.SetMultipathTCP(false) // It is slower, and passes only some options on to connections.

	for range count {
		ln, err := config.Listen(context.Background(), network, address)
		fd := -1
		if err == nil {
			if fd, err = take(ln); err != nil {
				_ = ln.Close()
			}
		}
		if err != nil {
			for _, fd := range fds {
				err = errors.Join(err, unix.Close(fd))
			}
			return nil, nil, err
		}
		// The first one settles the port, if it was zero.
		fds, bound, address = append(fds, fd), ln.Addr(), ln.Addr().String()
	}
	return fds, bound, nil
}

// Adopt takes the socket of a TCP or Unix listener, and closes the listener if
// that works.
func Adopt(ln net.Listener) (fd int, err error) {
	if fd, err = take(ln); err == nil && ln.Addr().Network() == "tcp" {
		_ = TuneTCP(fd) // Multipath TCP, the default of package net, refuses some of it on older kernels.
	}
	return fd, err
}

func take(ln net.Listener) (fd int, err error) {
	socket, ok := ln.(syscall.Conn)
	if network := ln.Addr().Network(); !ok || network != "tcp" && network != "unix" {
		return 0, fmt.Errorf("%T on %s has no stream socket of its own: %w", ln, network, errors.ErrUnsupported)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	if fd, err = Duplicate(raw); err != nil {
		return 0, err
	}
	if err := unix.SetNonblock(fd, true); err != nil { // File().Fd() may have undone it.
		return 0, errors.Join(os.NewSyscallError("fcntl", err), unix.Close(fd))
	}
	if ln, ok := ln.(*net.UnixListener); ok {
		ln.SetUnlinkOnClose(false)
	}
	_ = ln.Close() // Only its own descriptor.
	return fd, nil
}

// RawConn lends a descriptor that stays open to a Control hook.
type RawConn int

// Control calls f with the descriptor.
func (fd RawConn) Control(f func(fd uintptr)) error {
	f(uintptr(fd))
	return nil
}

// Read is not supported.
func (RawConn) Read(func(uintptr) bool) error { return errors.ErrUnsupported }

// Write is not supported.
func (RawConn) Write(func(uintptr) bool) error { return errors.ErrUnsupported }
