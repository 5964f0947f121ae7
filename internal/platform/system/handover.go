//go:build linux && (amd64 || arm64)

package system

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/selector"
)

// AdoptConn implements [selector.Streams]. It takes only the types of package net: a wrapper
// that passes SyscallConn on may hold bytes of its own, or change them.
func (*System) AdoptConn(nc net.Conn) (int, error) {
	var socket selector.NetConn
	switch nc := nc.(type) {
	case *net.TCPConn:
		socket = nc
	case *net.UnixConn:
		socket = nc
	default:
		return 0, fmt.Errorf("%T is not a TCP or Unix connection of package net: %w", nc, errors.ErrUnsupported)
	}
	fd, err := duplicateConn(socket)
	if err != nil {
		return 0, err
	}
	if kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); kind != unix.SOCK_STREAM {
		return 0, errors.Join(fmt.Errorf("the socket is not a stream: %w", errors.ErrUnsupported), unix.Close(fd))
	}
	_ = setNonblocking(fd) // File and then Fd make every duplicate blocking.
	return fd, nil
}

// netOptions are those that net.FileConn sets on a TCP socket, whatever they were.
var netOptions = [...]struct{ level, name int }{
	{unix.IPPROTO_TCP, unix.TCP_NODELAY},
	{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE},
	{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL},
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT},
	{unix.SOL_SOCKET, unix.SO_KEEPALIVE},
}

// ExportConn implements [selector.Streams].
func (*System) ExportConn(fd int) (selector.NetConn, error) {
	duplicate, err := duplicateFD(fd)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(duplicate), "socket")
	defer func() { _ = file.Close() }()

	var before [len(netOptions)]int
	for i, o := range netOptions {
		before[i], _ = unix.GetsockoptInt(fd, o.level, o.name) // A Unix socket has none.
	}
	nc, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if _, isTCP := nc.(*net.TCPConn); isTCP {
		for i, o := range netOptions {
			_ = unix.SetsockoptInt(fd, o.level, o.name, before[i])
		}
	}
	return nc.(selector.NetConn), nil
}
