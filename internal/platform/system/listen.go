//go:build linux && (amd64 || arm64)

package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// ListenStream implements [selector.Listeners]. Package net does the parsing and binding,
// and then lets go of the sockets.
func (*System) ListenStream(network, address string, options selector.ListenOptions) (fds []int, bound net.Addr, err error) {
	hook := controlHook{control: options.Control}
	config := net.ListenConfig{Control: asControl(func(network, address string, fd int) (err error) {
		if network != "unix" {
			err = tuneTCP(fd)
		}
		if options.ReusePort && err == nil {
			err = setReusePort(fd, true)
		}
		if err != nil {
			return err
		}
		return hook.call(network, address, fd)
	})}
	config.SetMultipathTCP(false) // It is slower, and passes only some options on to connections.

	for range options.Sockets {
		ln, err := config.Listen(context.Background(), network, address)
		fd := -1
		if err == nil {
			fd, err = takeListener(ln)
			if err != nil {
				_ = ln.Close()
			}
		}
		if err != nil {
			for _, fd := range fds {
				err = errors.Join(err, unix.Close(fd))
			}
			return nil, nil, err
		}
		hook.moved(fd)
		// The first one settles the port, if it was zero.
		fds, bound, address = append(fds, fd), ln.Addr(), ln.Addr().String()
	}
	return fds, bound, nil
}

func setReusePort(fd int, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return os.NewSyscallError("setsockopt SO_REUSEPORT", unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, value))
}

// AdoptListener implements [selector.Listeners]. Each connection is tuned, since those in
// the backlog would not inherit options that were set now, nor would all under Multipath TCP.
func (*System) AdoptListener(ln net.Listener) (fd int, tune func(fd int) error, err error) {
	fd, err = takeListener(ln)
	if err != nil || ln.Addr().Network() != "tcp" {
		return fd, nil, err
	}
	if on, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE); on != 0 {
		return fd, setNoDelay, nil // Its owner has chosen the times.
	}
	return fd, tuneTCP, nil
}

// ExportListener implements [selector.Listeners].
func (*System) ExportListener(fd int, name string) (*os.File, error) {
	duplicate, err := duplicateFD(fd)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(duplicate), name), nil
}

func takeListener(ln net.Listener) (fd int, err error) {
	socket, ok := ln.(syscall.Conn)
	if network := ln.Addr().Network(); !ok || network != "tcp" && network != "unix" {
		return 0, fmt.Errorf("%T on %s has no stream socket of its own: %w", ln, network, errors.ErrUnsupported)
	}
	fd, err = duplicateConn(socket)
	if err != nil {
		return 0, err
	}
	if ln, ok := ln.(*net.UnixListener); ok {
		ln.SetUnlinkOnClose(false)
	}
	_ = ln.Close() // Only its own descriptor.
	return fd, nil
}
