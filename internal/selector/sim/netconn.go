package sim

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/selector"
)

// NetConn is a simulated socket in the hands of code that is written for package net. It
// cannot wait, so a call that would have to gives [os.ErrDeadlineExceeded].
type NetConn struct {
	k             *Kernel
	fd            int
	local, remote net.Addr
	closed        bool
}

// NetConn returns a connection that owns fd.
func (k *Kernel) NetConn(fd int) *NetConn {
	c := &NetConn{k: k, fd: fd}
	_ = k.do("NetConn", fd, func(s *socket) syscall.Errno {
		c.local, c.remote = s.local.Net(), s.remote.Net()
		k.netConns = append(k.netConns, c)
		return 0
	})
	return c
}

// CloseNetConns closes those that are still open.
func (k *Kernel) CloseNetConns() {
	for _, c := range get(k, &k.netConns) {
		_ = c.Close()
	}
}

// AdoptConn implements [selector.Streams], for a [NetConn].
func (k *Kernel) AdoptConn(nc net.Conn) (int, error) {
	c, ok := nc.(*NetConn)
	if !ok || c.k != k {
		return -1, fmt.Errorf("%T is not a connection of this simulation: %w", nc, errors.ErrUnsupported)
	}
	return use(c, "AdoptConn", k.duplicate)
}

// ExportConn implements [selector.Streams].
func (k *Kernel) ExportConn(fd int) (selector.NetConn, error) {
	duplicate, err := call(k, "ExportConn", fd, k.duplicate)
	if err != nil {
		return nil, err
	}
	return k.NetConn(duplicate), nil
}

func use(c *NetConn, name string, fn func(*socket) (int, syscall.Errno)) (int, error) {
	if c.closed {
		return 0, net.ErrClosed
	}
	n, err := call(c.k, name, c.fd, fn)
	if errors.Is(err, syscall.EAGAIN) {
		return 0, fmt.Errorf("a simulated connection cannot wait: %w", os.ErrDeadlineExceeded)
	}
	return n, err
}

func (c *NetConn) Read(p []byte) (int, error) {
	n, err := use(c, "Read", func(s *socket) (int, syscall.Errno) {
		data, errno := s.read(len(p))
		return copy(p, data), errno
	})
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *NetConn) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := use(c, "Write", func(s *socket) (int, syscall.Errno) { return c.k.write(s, [][]byte{p[written:]}) })
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// CloseWrite sends FIN.
func (c *NetConn) CloseWrite() error {
	if c.closed {
		return net.ErrClosed
	}
	return c.k.CloseWrite(c.fd)
}

// Close closes the descriptor.
func (c *NetConn) Close() error {
	if c.closed {
		return net.ErrClosed
	}
	c.closed = true
	return c.k.Close(c.fd)
}

// LocalAddr returns the socket's address.
func (c *NetConn) LocalAddr() net.Addr { return c.local }

// RemoteAddr returns its peer's.
func (c *NetConn) RemoteAddr() net.Addr { return c.remote }

// SyscallConn returns a [Descriptor].
func (c *NetConn) SyscallConn() (syscall.RawConn, error) { return Descriptor(c.fd), nil }

// SetDeadline does nothing, since no call waits.
func (*NetConn) SetDeadline(time.Time) error { return nil }

// SetReadDeadline does nothing.
func (*NetConn) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline does nothing.
func (*NetConn) SetWriteDeadline(time.Time) error { return nil }
