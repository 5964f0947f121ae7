package portable

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// LocalAddress implements [selector.Streams].
func (*System) LocalAddress(fd int) (selector.Address, error) {
	return lookUp(fd).address(net.Conn.LocalAddr)
}

// PeerAddress implements [selector.Streams].
func (*System) PeerAddress(fd int) (selector.Address, error) {
	return lookUp(fd).address(net.Conn.RemoteAddr)
}

func (s *socket) isTCP() bool {
	_, ok := s.net.(*net.TCPConn)
	return ok
}

func (s *socket) address(end func(net.Conn) net.Addr) (selector.Address, error) {
	if conn, ok := s.net.(net.Conn); ok {
		switch a := end(conn).(type) {
		case *net.TCPAddr:
			return selector.Address{IP: selector.Unmap(a.AddrPort())}, nil
		case *net.UnixAddr:
			if a.Name == "@" { // How package net may spell an unnamed socket.
				return selector.Address{}, nil
			}
			return selector.Address{Path: a.Name}, nil
		}
	}
	return selector.Address{}, failure("socket name", syscall.ENOTCONN)
}

// Write implements [selector.Streams].
func (*System) Write(fd int, bufs [][]byte) (int, error) {
	n, err := send(lookUp(fd).handle, bufs)
	return n, failure("send", err)
}

// Readable implements [selector.Streams].
func (*System) Readable(fd int) bool { return lookUp(fd).ready(selector.Readable) != 0 }

// TakeError implements [selector.Streams].
func (*System) TakeError(fd int) error { return failure("read", takeError(lookUp(fd).handle)) }

// Unacknowledged implements [selector.Streams].
func (*System) Unacknowledged(fd int) (int, error) {
	n, err := unacknowledged(lookUp(fd).handle)
	return n, failure("send queue", err)
}

// CloseWrite implements [selector.Streams].
func (*System) CloseWrite(fd int) error {
	s := lookUp(fd)
	switch err := syscall.Shutdown(s.handle, syscall.SHUT_WR); {
	case errnoOf(err) != syscall.ENOTCONN:
		return failure("shutdown", err)
	case s.isTCP(): // A reset came first. A receive may have taken its error.
		return failure("shutdown", cmp.Or(takeError(s.handle), error(syscall.EPIPE)))
	}
	return nil // On macOS, a Unix peer has closed, which Linux takes for no failure.
}

// ResetOnClose implements [selector.Streams].
func (*System) ResetOnClose(fd int) error {
	return failure("setsockopt", setLinger(lookUp(fd).handle, syscall.Linger{Onoff: 1}))
}

// StopLingering implements [selector.Streams].
func (*System) StopLingering(fd int) (resets bool) {
	h := lookUp(fd).handle
	on, seconds := linger(h)
	if on && seconds != 0 {
		_ = setLinger(h, syscall.Linger{}) // It fails only on a socket that has nothing to wait for.
	}
	return on && seconds == 0
}

func setLinger(h handle, l syscall.Linger) error {
	return syscall.SetsockoptLinger(h, syscall.SOL_SOCKET, syscall.SO_LINGER, &l)
}

// KeepNonblocking implements [selector.Streams].
func (*System) KeepNonblocking(fd int) { setNonblocking(lookUp(fd).handle) }

// AdoptConn implements [selector.Streams]. It takes only the types of package net: a wrapper
// may hold bytes of its own, or change them.
func (*System) AdoptConn(nc net.Conn) (int, error) {
	_, isTCP := nc.(*net.TCPConn)
	_, isUnix := nc.(*net.UnixConn)
	if !isTCP && (!isUnix || nc.LocalAddr() == nil || nc.LocalAddr().Network() != "unix") {
		return 0, fmt.Errorf("%T is not a stream connection of package net, TCP or Unix: %w", nc, errors.ErrUnsupported)
	}
	theirs := nc.(netSocket)
	raw, err := theirs.SyscallConn()
	if err != nil {
		return 0, err
	}
	var options *tcpOptions
	if err := raw.Control(func(fd uintptr) { options = optionsOf(handle(fd)) }); err != nil {
		return 0, err
	}
	ours, err := duplicate(theirs, net.FileConn)
	if err != nil {
		return 0, err
	}
	s := open(ours)
	options.apply(s.handle)
	return register(s), nil
}

// ExportConn implements [selector.Streams]. It makes no duplicate. Instead, closing fd
// leaves the connection open.
func (*System) ExportConn(fd int) (selector.NetConn, error) {
	s := lookUp(fd)
	s.exported = true
	return s.net.(selector.NetConn), nil
}
